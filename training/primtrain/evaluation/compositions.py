"""Scores for hidden pairs, as fractions. An axis of length 2 holds the modifier, then the noun."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from primschema import DatasetError
from primtrain.data.pair_batches import pair_positions
from primtrain.data.vocabulary import Vocabulary, lower_words
from primtrain.evaluation import PRETRAINED, Metrics, Rows
from primtrain.evaluation.benchmark import Benchmark, Scores, Tables
from primtrain.evaluation.bootstrap import Bootstrap
from primtrain.evaluation.choices import NOVELTIES
from primtrain.evaluation.normalisation import canonical
from primtrain.evaluation.prediction_columns import columns_with

WORDS = ("modifier", "noun")
LOSSES = ("modifier_loss", "noun_loss")
"""A label's negative log-probability, in nats; NaN if it is outside the vocabulary."""

UNCORRECTED = ("uncorrected_modifier", "uncorrected_noun")
"""A corrected model's own likeliest words."""
STRENGTHS = ("discount", "phrase_weight")
"""Those of the correction. Every row has the same."""

_SEEN_OF_NOVEL = {"test_novel": "test_seen", "val_novel": "val"}


class CompositionBenchmark(Benchmark):
    """Predictions have the columns in WORDS. Our own models add those in LOSSES."""

    item_columns = (
        "item_id",
        "media_id",
        "words",
        "modifier",
        "noun",
        "modifier_index",
        "noun_index",
        "novelty",
        "heldout_pairs",
    )
    measures = ("both_accuracy", "accuracy")
    shown_beside = ("harmonic_mean", "accuracy")
    prediction_columns = columns_with({name: (name,) for name in WORDS})
    internal_columns = (*LOSSES, *UNCORRECTED, *STRENGTHS)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.from_texts(self.train["words"])

    def score(self, items: pa.Table, predictions: pa.Table) -> Scores:
        labels = _spelt(self.labels(items))
        correct = (_spelt(_side_by_side(predictions, WORDS)) == labels).astype(np.float64)
        scores = {
            "both_accuracy": correct.prod(axis=1),
            "accuracy": correct.mean(axis=1),
            "modifier_accuracy": correct[:, 0],
            "noun_accuracy": correct[:, 1],
        }
        if UNCORRECTED[0] in predictions.column_names:
            plain = self.score(items, predictions.select(UNCORRECTED).rename_columns(WORDS))
            scores |= {f"uncorrected_{name}": plain[name] for name in self.measures}
        return scores

    def baseline(self, items: pa.Table) -> pa.Table:
        return pa.Table.from_pylist([self._commonest_words] * items.num_rows)

    def example_predictions(self, items: pa.Table) -> pa.Table:
        row = dict.fromkeys((*WORDS, *UNCORRECTED), "") | dict.fromkeys((*LOSSES, *STRENGTHS), 0.0)
        return pa.Table.from_pylist([row] * items.num_rows)

    def read_prediction(self, row: Mapping[str, Any]) -> dict[str, Any]:
        if not all(isinstance(row.get(name), str) for name in WORDS):
            raise ValueError("it needs a `modifier` and a `noun`, each a word")
        return {name: row[name].strip().lower() for name in WORDS}

    def can_validate(self) -> bool:
        """Val needs at least one label that is in the vocabulary."""
        return super().can_validate() and self.unknown_share(self.groups["val"]) < 1

    def summary(self, items: pa.Table, predictions: pa.Table) -> dict[str, float]:
        cross_entropy = float(np.nanmean(_losses(predictions)))
        return {"cross_entropy": cross_entropy} | super().summary(items, predictions)

    def report(
        self, final: Tables, scores: Tables, pretrained: Tables | None
    ) -> tuple[Metrics, Rows]:
        if not pretrained:
            return self.metrics(final, scores), self.by_pair(final)
        pairs = self.by_pair(final) + self.by_pair(pretrained, PRETRAINED)
        return self.with_changes(pretrained, final, scores), pairs

    def metrics(self, predictions: Tables, scores: Tables | None = None) -> Metrics:
        scores = scores or self.item_scores(predictions)
        metrics = super().metrics(predictions, scores)
        for group, predicted in predictions.items():
            if (items := self.groups[group]).num_rows:
                metrics[group]["unknown_label_share"] = self.unknown_share(items)
            if items.num_rows and LOSSES[0] in predicted.column_names:
                metrics[group] |= _per_word("cross_entropy", items, _losses(predicted))
        for novel, seen in _SEEN_OF_NOVEL.items():
            if all(metrics.get(group, {}).get("items") for group in (seen, novel)):
                metrics[novel] = _with_harmonic_means(metrics[novel], scores[novel], scores[seen])
        if metrics.get("val_novel", {}).get("items"):
            first = predictions["val_novel"].slice(0, 1).to_pylist()[0]
            metrics["val_novel"] |= {name: first[name] for name in STRENGTHS if name in first}
        return metrics

    def with_changes(self, before: Tables, after: Tables, scores: Tables | None = None) -> Metrics:
        """The metrics of both models, and the change between them with paired intervals."""
        metrics = self.metrics(after, scores)
        for group, items in self.groups.items():
            if not items.num_rows:
                continue
            old, new = self.score(items, before[group]), self.score(items, after[group])
            for name in new:
                if name.removeprefix("uncorrected_") in self.measures:
                    gain = new[name] - old[name]
                    metrics[group] |= Bootstrap.of(items).mean(f"{name}_change", gain)
            change = _losses(after[group]) - _losses(before[group])
            metrics[group] |= _per_word("cross_entropy_change", items, change)
        return metrics | {PRETRAINED + group: row for group, row in self.metrics(before).items()}

    def by_pair(self, predictions: Tables, prefix: str = "") -> Rows:
        """A row for each novel pair, then each seen one, the commonest first."""
        rows: Rows = []
        for group in ("test_novel", "test_seen"):
            if group not in predictions or not (items := self.groups[group]).num_rows:
                continue
            scores, images = self.score(items, predictions[group]), items["media_id"].to_numpy()
            pairs = sorted(_rows_by_pair(items).items(), key=lambda each: (-len(each[1]), each[0]))
            for pair, members in pairs:
                bootstrap = Bootstrap(images[members])
                row: dict[str, str | float] = {"split": prefix + group, "pair": pair}
                row |= {"items": len(members), "images": bootstrap.images}
                for name, values in scores.items():
                    row |= bootstrap.mean(name, values[members])
                rows.append(row)
        return rows

    def unknown_share(self, items: pa.Table) -> float:
        """The share of the items' labels that are not in the vocabulary."""
        known = set(self.vocabulary.tokens)
        return float(np.mean([word not in known for word in self.labels(items).flat]))

    def _groups(self) -> Tables:
        for split, table in self.splits.items():
            # Such items would belong to no group, and be silently left out of every metric.
            if strange := set(table["novelty"].unique().to_pylist()).difference(NOVELTIES):
                raise DatasetError(
                    f"The {split} split of {self.dataset.root} has items whose novelty is "
                    f"{strange.pop()!r}, not one of {', '.join(NOVELTIES)}. Build it again."
                )
        novelty, val, test = pc.field("novelty"), self.splits["val"], self.splits["test"]
        groups = {"val": val.filter(novelty != "novel")}
        # Without pairs of its own, val's novel items would be the test's, and must choose nothing.
        if self.dataset.manifest.settings.get("val_pairs"):
            groups["val_novel"] = val.filter(novelty == "novel")
        return groups | {f"test_{name}": test.filter(novelty == name) for name in NOVELTIES}

    @cached_property
    def _commonest_words(self) -> dict[str, str]:
        """The commonest training modifier and noun. A tie goes to the first in the alphabet."""
        tallies = [Counter[str](words) for words in self.labels(self.train).T]
        return {
            name: min(tally.items(), key=lambda entry: (-entry[1], entry[0]))[0]
            for name, tally in zip(WORDS, tallies, strict=True)
        }

    def labels(self, items: pa.Table) -> NDArray[np.object_]:
        """[items, 2]: the hidden words, in lower case."""
        lengths = np.asarray(pc.list_value_length(items["words"]), np.int64)
        places = (lengths.cumsum() - lengths)[:, None] + pair_positions(self.dataset, items)
        words = lower_words(items["words"]).take(places.ravel())
        return np.array(words.to_pylist(), object).reshape(-1, 2)


def _with_harmonic_means(
    figures: dict[str, float], novel: pa.Table, seen: pa.Table
) -> dict[str, float]:
    """Put each harmonic mean next to the `both_accuracy` that it is of."""
    both = pa.concat_tables([seen, novel])
    bootstrap, is_novel = Bootstrap.of(both), np.arange(len(both)) >= len(seen)
    extended = {}
    for name, value in figures.items():
        extended[name] = value
        if name in ("both_accuracy", "uncorrected_both_accuracy"):
            mean = name.replace("both_accuracy", "harmonic_mean")
            extended |= bootstrap.harmonic_mean(mean, both[name].to_numpy(), is_novel)
    return extended


def _spelt(words: NDArray[np.object_]) -> NDArray[np.object_]:
    spellings = {word: canonical(str(word)) for word in set(words.flat)}
    return np.array([spellings[word] for word in words.flat], object).reshape(words.shape)


def _losses(predictions: pa.Table) -> NDArray[np.float64]:
    return _side_by_side(predictions, LOSSES)


def _side_by_side(table: pa.Table, names: tuple[str, str]) -> NDArray[Any]:
    return np.column_stack([table[name].to_numpy() for name in names])


def _per_word(name: str, items: pa.Table, values: NDArray[np.float64]) -> dict[str, float]:
    return Bootstrap.of(items).ratio(name, np.nansum(values, axis=1), np.isfinite(values).sum(1))


def _rows_by_pair(items: pa.Table) -> dict[str, list[int]]:
    """The rows of each pair. A novel item counts for every held-out pair that it matches."""
    columns = (items[name].to_pylist() for name in ("heldout_pairs", *WORDS))
    members = defaultdict(list)
    for row, (held_out, modifier, noun) in enumerate(zip(*columns, strict=True)):
        for pair in held_out or [f"{modifier} {noun}"]:
            members[pair].append(row)
    return members
