"""Look for leaks and shortcuts in a layer of negatives."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from primprep.audit.compositions.candidates import with_both_words
from primprep.audit.compositions.captions import Caption, Found, examples
from primprep.audit.compositions.held_out_pairs import HeldOutPairs
from primprep.audit.compositions.leaks import pairs_in_parses
from primprep.audit.contents import tuples
from primprep.audit.findings import Check, Finding
from primprep.language import find_parser
from primprep.language.builtin.lexicon import Lexicon
from primprep.negatives.usage import compositions
from primprep.settings.common import PartSetting
from primschema import Dataset
from primschema._shared.text import counted
from primschema.negatives import BASELINES, KINDS, BlindBaselines
from primschema.negatives.blind import training_texts
from primschema.negatives.reader import flattened, negative_layers
from primschema.tasks import VAL_COMPOSITION

_LEAKS = Check("negatives_heldout", "Held-out pairs in negatives")
SHORTCUTS = Check("negatives_blind", "Shortcuts in negatives")

_MOST_POINTS_FROM_CHANCE = 5
_COMPOSITION_SPLITS = ("novel_composition", VAL_COMPOSITION)

Negatives = dict[str, dict[str, pa.Table]]
"""A row for each negative, by layer and then by split."""


def check_negatives(dataset: Dataset, parser: PartSetting | None) -> Iterator[Finding]:
    manifest = dataset.manifest
    negatives = {
        name: {split: flattened(dataset.layer(name).table(split)) for split in dataset.splits}
        for name in negative_layers(dataset)
        if manifest.layers[name].shards_digest == manifest.shards_digest
    }
    if not negatives:
        return
    if manifest.task == "compositions":
        yield _judge_leaks(_held_out_pairs(dataset, negatives, parser or "builtin"), "train or val")
    elif any(split in dataset.splits for split in _COMPOSITION_SPLITS):
        yield _judge_leaks(_held_out_compositions(dataset, negatives), "train")
    yield _judge_shortcuts(dataset, negatives)


def _texts(negatives: Negatives, split: str) -> list[Caption]:
    return [
        Caption(split, *row)
        for splits in negatives.values()
        if split in splits
        for row in tuples(splits[split], "media_id", "text_id", "negative")
    ]


def _held_out_pairs(dataset: Dataset, negatives: Negatives, parser: PartSetting) -> Found:
    for_test, for_val = HeldOutPairs.of(dataset), HeldOutPairs.of(dataset, for_val=True)
    for_either = HeldOutPairs(for_test.pairs | for_val.pairs, for_test.synonyms)
    found: Found = {}
    lexicon, backend = Lexicon(), find_parser(parser)
    for split, held_out in (("train", for_either), ("val", for_test)):
        texts = _texts(negatives, split)
        has_both = with_both_words(
            pa.array([t.text for t in texts], pa.string()), held_out, lexicon
        )
        found |= pairs_in_parses(
            [texts[row] for row in np.flatnonzero(has_both)], held_out, backend
        )
    return found


def _held_out_compositions(dataset: Dataset, negatives: Negatives) -> Found:
    """Those that a split of novel compositions has, and the true training texts lack."""
    parser = find_parser("builtin").load("cpu")

    def compositions_in(text: str) -> set[tuple[str, str]]:
        [tokens] = parser.parse([text])
        return set(compositions(tokens))

    novel = {
        composition
        for split in _COMPOSITION_SPLITS
        if split in dataset.splits
        for text in dataset.items(split, ["text"])["text"].to_pylist()
        for composition in compositions_in(text)
    }.difference(*map(compositions_in, training_texts(dataset)))
    return {
        negative: set(map(" ".join, leaked))
        for negative in _texts(negatives, "train")
        if (leaked := compositions_in(negative.text) & novel)
    }


def _judge_leaks(found: Found, splits: str) -> Finding:
    if not found:
        return _LEAKS.finding("pass", f"No negative of {splits} has a held-out pair.", negatives=0)
    message = f"Parsing finds a held-out pair in {counted(len(found), 'negative')} of {splits}."
    return _LEAKS.finding("fail", message, examples(found), negatives=len(found))


def _judge_shortcuts(dataset: Dataset, negatives: Negatives) -> Finding:
    baselines = BlindBaselines(training_texts(dataset))
    scores = [
        {"layer": layer, "split": split, **row}
        for layer, splits in negatives.items()
        for split, table in splits.items()
        if split != "train"  # The baselines have learnt its true texts by heart.
        for row in _blind_scores(table, baselines)
    ]
    balanced = [row for row in scores if row["evaluation"]["negatives"]]
    if not balanced:
        message = "There are too few negatives outside train to balance any for evaluation."
        return SHORTCUTS.finding("warn", message, scores=scores)
    gaps = [max(abs(row["evaluation"][name] - 50) for name in BASELINES) for row in balanced]
    count = sum(row["evaluation"]["negatives"] for row in balanced)
    message = (
        f"On the {counted(count, 'negative')} for evaluation, no baseline that sees only the texts "
        f"is more than {max(gaps):.1f} points from chance, for any kind in any split."
    )
    solved = [
        row for row, gap in zip(balanced, gaps, strict=True) if gap > _MOST_POINTS_FROM_CHANCE
    ]
    if solved:
        message = (
            f"A baseline that sees only the texts is {max(gaps):.1f} points from chance on some "
            "negatives for evaluation. Add the layer again."
        )
    lines = map(_line, solved or balanced[::-1])
    return SHORTCUTS.finding("warn" if solved else "pass", message, lines, scores=scores)


def _blind_scores(negatives: pa.Table, baselines: BlindBaselines) -> Iterator[dict[str, Any]]:
    """For each kind, the accuracies in percent on `all` its negatives, and for `evaluation`."""
    credits = baselines.credits(list(tuples(negatives, "text", "negative")))
    rows_of: defaultdict[str, list[int]] = defaultdict(list)
    for row, kind in enumerate(negatives["kind"].to_pylist()):
        rows_of[kind].append(row)
    is_balanced = negatives["evaluation"].to_numpy()

    def accuracies(rows: list[int]) -> dict[str, float]:
        means = {
            name: round(100 * float(each[rows].mean()), 1) for name, each in credits.items() if rows
        }
        return {"negatives": len(rows), **means}

    for kind in KINDS:
        if rows := rows_of[kind]:
            balanced = [row for row in rows if is_balanced[row]]
            yield {"kind": kind, "all": accuracies(rows), "evaluation": accuracies(balanced)}


def _line(row: dict[str, Any]) -> str:
    def listed(scores: dict[str, float]) -> str:
        each = ", ".join(f"{name.replace('_', ' ')} {scores[name]:.0f}%" for name in BASELINES)
        return f"{each} of {scores['negatives']:,}"

    return (
        f"{row['split']} {row['kind']}: {listed(row['evaluation'])}. "
        f"Unbalanced: {listed(row['all'])}."
    )
