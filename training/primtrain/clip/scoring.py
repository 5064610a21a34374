"""Score a CLIP-like model on a dataset's choices, and on retrieval among its captions."""

import math
from collections.abc import Callable, Sequence
from textwrap import shorten
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from primschema import Dataset, PrimError
from primschema._shared.console import progress, warn
from primschema.choices import has_choices, read_choices
from primschema.hashing import digest
from primtrain.clip.images import ImageRows
from primtrain.clip.model import Clip
from primtrain.data.fingerprint import digest_columns
from primtrain.evaluation import retrieval
from primtrain.evaluation.benchmark import Tables
from primtrain.evaluation.bootstrap import figures_of
from primtrain.evaluation.choices import NOVELTIES, ChoiceBenchmark
from primtrain.evaluation.prediction_columns import DIGEST, IDS
from primtrain.evaluation.results import ItemScores, Results
from primtrain.tasks import find_task

_MORE_NEGATIVES = "Its val and test splits have too few to balance."


class Scored(NamedTuple):
    results: Results
    predictions: list[dict[str, Any]]
    """Each item's ids, `choices` and `scores`, as `primtrain score` reads them."""


class ClipTests:
    """What a dataset can ask of a CLIP-like model. Make it once, and score any number of models.

    Attributes:
        choices: The dataset's choices, if it has any.
        captions: The captions of each split on which retrieval is scored.
        splits: The splits that are scored.
        digest: Identifies the items, whichever splits are scored.
    """

    def __init__(
        self,
        dataset: Dataset,
        splits: Sequence[str] | None = None,
        negatives: str | None = None,
        with_retrieval: bool = True,
    ) -> None:
        self.dataset = dataset
        known = [name for name, size in dataset.sizes.items() if size and name != "train"]
        if unknown := [name for name in splits or () if name not in known]:
            raise PrimError(f"`split=` has {unknown[0]!r:.50}. Choose among {', '.join(known)}.")
        self.splits = [name for name in known if not splits or name in splits]
        retrieves = with_retrieval and find_task(dataset.manifest.task).has_captions
        captions = {name: retrieval.read_captions(dataset, name) for name in known if retrieves}
        self.captions = {name: captions[name] for name in self.splits if retrieves}
        self.choices: ChoiceBenchmark | None = None
        has_layer = bool(negatives) or has_choices(dataset)
        choices = (read_choices(dataset, name, negatives) for name in known)
        if not self.captions or (has_layer and any(choices)):
            self.choices = ChoiceBenchmark(dataset, negatives)
            self.digest = self.choices.digest
        else:
            warn(
                f"{dataset.root} has no negatives for evaluation, so only retrieval is scored. "
                + (_MORE_NEGATIVES if has_layer else "Add them with `primprep add negatives`.")
            )
            names = ("item_id", "text")
            self.digest = digest({name: digest_columns(captions[name], names) for name in known})
        if not (self.captions or any(map(self._items, self.splits))):
            raise PrimError(f"{dataset.root} has no choices in {', '.join(self.splits)}.")

    @property
    def groups(self) -> list[str]:
        """The keys of the metrics."""
        of_choices = self.choices.groups if self.choices else {}
        scored = {f"{split}_{part}" for split in self.splits for part in NOVELTIES}
        names = [name for name in of_choices if name in scored or name in self.splits]
        return names + [split + retrieval.SUFFIX for split in self.captions]

    def score(self, clip: Clip, images_of: Callable[[str], ImageRows]) -> Scored:
        """`images_of` gives the embeddings of a split's images."""
        predicted: dict[str, list[float]] = {}
        retrieved: Tables = {}
        cut: set[str] = set()
        for split in self.splits:
            items, captions = self._items(split), self.captions.get(split)
            texts = _TextRows(clip, split, [*_texts_of(items), *_texts_of(captions)])
            images = images_of(split)
            cut.update(clip.loaded.too_long(list(texts.places)))
            if items:
                predicted |= _similarities(items, texts, images)
            if captions:
                retrieved[split + retrieval.SUFFIX] = retrieval.retrieval_scores(
                    captions, texts.of(_texts_of(captions)).numpy(), images.of(captions).numpy()
                )
        if cut:
            warn(
                f"clip:{clip.files.name} reads only the first {clip.loaded.context_length} tokens "
                f"of a text. Texts cut short: {len(cut):,}, such as {shorten(min(cut), 60)!r}."
            )
        return Scored(self._results(predicted, retrieved, cut), self._predictions(predicted))

    def _items(self, split: str) -> pa.Table | None:
        return self.choices.splits[split] if self.choices else None

    def _results(
        self, predicted: dict[str, list[float]], retrieved: Tables, cut: set[str]
    ) -> Results:
        groups = {
            name: items
            for name, items in (self.choices.groups if self.choices else {}).items()
            if name in self.groups
        }
        predictions = {
            name: pa.table({"scores": [predicted[each] for each in items["item_id"].to_pylist()]})
            for name, items in groups.items()
        }
        scores = self.choices.item_scores(predictions) if self.choices else {}
        metrics = self.choices.metrics(predictions, scores) if self.choices and scores else {}
        metrics |= {name: figures_of(table) for name, table in retrieved.items()}
        groups |= {split + retrieval.SUFFIX: table for split, table in self.captions.items()}
        for name, items in groups.items():
            metrics[name]["truncated_texts"] = len(cut.intersection(_texts_of(items)))
        measure = "accuracy" if scores else retrieval.MEASURE
        return Results(metrics, ItemScores(scores | retrieved, self.digest, measure), None)

    def _predictions(self, predicted: dict[str, list[float]]) -> list[dict[str, Any]]:
        return [
            row | {"split": split, "scores": predicted[row["item_id"]], DIGEST: self.digest}
            for split in self.splits
            if (items := self._items(split))
            for row in items.select([*IDS, "choices"]).to_pylist()
        ]


def predict_choices(clip: Clip, items: pa.Table, images: ImageRows) -> pa.Table:
    """The predictions for some items of `ChoiceBenchmark`."""
    texts = _TextRows(clip, "choices", _texts_of(items))
    return pa.table({"scores": list(_similarities(items, texts, images).values())})


class _TextRows:
    """The embeddings of some texts. Texts that the model cannot tell apart share one row."""

    def __init__(self, clip: Clip, split: str, texts: Sequence[str]) -> None:
        self.places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        with progress(f"texts of {split}", len(self.places)) as advance:
            self._rows = clip.embed_texts(list(self.places), advance)

    def of(self, texts: Sequence[str]) -> Tensor:
        return self._rows[[self.places[text] for text in texts]]


def _texts_of(table: pa.Table | None) -> list[str]:
    if not table:
        return []
    column = pc.list_flatten(table["choices"]) if "choices" in table.column_names else table["text"]
    return list(column.to_pylist())


def _similarities(items: pa.Table, texts: _TextRows, images: ImageRows) -> dict[str, list[float]]:
    """Each item's cosines. They are summed exactly, so that equal rows tie."""
    rows = zip(items.select(["item_id", "choices"]).to_pylist(), images.of(items), strict=True)
    return {
        item["item_id"]: list(map(math.fsum, (texts.of(item["choices"]) * image).tolist()))
        for item, image in rows
    }
