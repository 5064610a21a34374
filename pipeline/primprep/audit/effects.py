"""The checks of an effects dataset: what the low-effect sets hold, and effects in test splits."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from primprep.audit.contents import Contents
from primprep.audit.coverage import check_split_coverage
from primprep.audit.findings import Check, Finding
from primprep.audit.task_checks import TaskChecks
from primprep.settings import AuditSettings
from primschema._shared.text import counted

_LOW_SETS = Check("low_sets", "Low-effect sets")
_TEST_EFFECTS = Check("test_effects", "Frame effects outside train")
_IMPORTANT = {"noun": "a noun", "verb": "a verb", "moment_clip": "a clip of the true moment"}


def check_low_sets(contents: Contents) -> Finding:
    """Count the low sets that hold something important.

    An invariant sample masks part of the low set, and a model is trained to keep its answer.
    """
    table = contents.splits["train"]
    batches = [_items_holding(batch) for batch in table.to_batches() if len(batch)]
    if not batches:
        return _LOW_SETS.finding("unchecked", "The dataset has no training item.")
    counts = {name: sum(int(batch[name].sum()) for batch in batches) for name in batches[0]}
    shares = {name: count / len(table) for name, count in counts.items()}
    shown = {
        name: f"{n:,} ({shares[name]:.1%})" if n * 1000 >= len(table) else f"{n:,}"
        for name, n in counts.items()
    }
    held = ", ".join(
        f"{shown[name]} with {what}" for name, what in _IMPORTANT.items() if name in shown
    )
    message = f"Of the low sets of {counted(len(table), 'training item')}: {held}."
    figures = {"items": len(table), "holding": counts, "shares": shares}
    if not any(shares.values()):
        return _LOW_SETS.finding("pass", message, (), **figures)
    rates = contents.manifest.settings.get("mask_rates")
    if isinstance(rates, dict) and rates.get("strict"):
        message += " It was built with `strict=True`, which keeps them out. Build it again."
        return _LOW_SETS.finding("warn", message, (), **figures)
    message += (
        " An invariant sample can then mask what its answer needs. `strict=True` prevents it."
    )
    return _LOW_SETS.finding("note", message, (), **figures)


def _items_holding(batch: pa.RecordBatch) -> dict[str, NDArray[np.bool_]]:
    """For each thing that a low set should not hold, the items whose set does."""
    lengths = pc.list_value_length(batch["xpos"]).fill_null(0).to_numpy()
    rows, positions = _members(batch["word_low"])
    tags = pc.list_flatten(batch["xpos"]).take((np.cumsum(lengths) - lengths)[rows] + positions)
    holders = {
        name: rows[pc.starts_with(tags, family).to_numpy(zero_copy_only=False)]
        for name, family in (("noun", "NN"), ("verb", "VB"))
    }
    holders["noun_or_verb"] = np.concatenate(list(holders.values()))
    if "moment_clips" in batch.schema.names:
        members = (_members(batch[name]) for name in ("visual_low", "moment_clips"))
        low, moment = (item << 32 | clip for item, clip in members)
        holders["moment_clip"] = np.intersect1d(low, moment) >> 32
    return {name: np.isin(np.arange(len(batch)), found) for name, found in holders.items()}


def _members(lists: pa.ListArray) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The row and the value of each member of each list."""
    sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
    return np.repeat(np.arange(len(lists)), sizes), lists.flatten().to_numpy().astype(np.int64)


def check_test_effects(contents: Contents) -> Finding:
    """Frame effects are computed from the true moment, so they would give it away in a test."""
    splits = [
        split
        for split, table in contents.splits.items()
        if split != "train" and table["visual_low"].null_count < len(table)
    ]
    if not splits:
        return _TEST_EFFECTS.finding("pass", "Only train has frame effects.", splits=splits)
    message = (
        f"Frame effects are stored for {', '.join(splits)}. They are 1 in the true moment, so a "
        "model must not be given them."
    )
    return _TEST_EFFECTS.finding("warn", message, splits=splits)


def _run_for_questions(contents: Contents, settings: AuditSettings) -> Iterator[Finding]:
    yield check_low_sets(contents)
    yield from check_split_coverage(contents)


def _run_for_moments(contents: Contents, settings: AuditSettings) -> Iterator[Finding]:
    yield check_test_effects(contents)
    yield check_low_sets(contents)
    yield from check_split_coverage(contents)


_COLUMNS = ["xpos", "word_low", "visual_low"]
VQA_CHECKS = TaskChecks(_run_for_questions, _COLUMNS)
TVG_CHECKS = TaskChecks(_run_for_moments, [*_COLUMNS, "moment_clips"])
