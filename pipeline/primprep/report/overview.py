"""The figures that the page and the terminal both show."""

import re
from collections import defaultdict
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from primprep.audit.contents import Contents, tuples
from primprep.audit.coverage import PairCoverage, pair_coverage
from primprep.audit.recorded import Recorded
from primprep.report.paper import Counts, paper_counts
from primschema import Dataset
from primschema.manifest import REJECTS_NAME

TASK_TITLES = {
    "compositions": "Adjective-noun and verb-noun compositions",
    "vqa": "Visual question answering, with effects",
    "tvg": "Temporal video grounding, with effects",
}

_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)*(?:e[+-]?\d+)?")
_FILE_NAME = re.compile(r"^\S+\.\w{2,4}: ")
_REJECTS_SHOWN = 3


@dataclass(frozen=True)
class SplitSize:
    media: int
    items: int
    novelty: dict[str, int]


@dataclass(frozen=True)
class PairRow:
    stored: PairCoverage
    source: dict[str, tuple[int, int]]
    """Images and captions in each of the source's splits, before any was held out."""
    paper: dict[str, tuple[int, int]]


@dataclass(frozen=True)
class RejectGroup:
    kind: str
    action: str
    reason: str
    """With its numbers and its file's name left out."""
    count: int
    examples: list[tuple[str, str]]
    """Record ids and their reasons in full."""


@dataclass(frozen=True)
class Overview:
    bytes: int
    media: int
    splits: dict[str, SplitSize]
    pairs: dict[str, PairRow]
    """The most tested first."""
    rejects: list[RejectGroup]
    """The largest group first."""


def overview(contents: Contents) -> Overview:
    manifest = contents.manifest
    return Overview(
        bytes=sum(file.size for file in manifest.files.values()),
        media=len(set().union(*contents.media.values())),
        splits={split: _size(contents, split) for split in manifest.splits},
        pairs=_pairs(contents) if manifest.task == "compositions" else {},
        rejects=_rejects(contents.dataset) if REJECTS_NAME in manifest.files else [],
    )


def _size(contents: Contents, split: str) -> SplitSize:
    table, novelty = contents.splits[split], {}
    if "novelty" in table.column_names:
        counts = {row["values"]: row["counts"] for row in table["novelty"].value_counts().tolist()}
        novelty = {label: counts.get(label, 0) for label in ("seen", "novel", "unseen")}
    return SplitSize(len(contents.media[split]), len(table), novelty)


def _pairs(contents: Contents) -> dict[str, PairRow]:
    try:
        source = TypeAdapter(Counts).validate_python(contents.manifest.statistics.get("heldout"))
    except ValidationError:  # The format does not require it.
        source = {}
    paper = paper_counts(contents.manifest)
    stored = pair_coverage(contents, Recorded.of(contents.dataset))
    return {
        pair: PairRow(stored[pair], source.get(pair, {}), paper.get(pair, {}))
        for pair in sorted(stored, key=lambda pair: (-stored[pair].test_items, pair))
    }


def _rejects(dataset: Dataset) -> list[RejectGroup]:
    groups = defaultdict(list)
    rows = tuples(dataset.rejects(), "kind", "action", "record_id", "reason")
    for kind, action, record_id, reason in rows:
        general = _NUMBER.sub(_keep_in_words, _FILE_NAME.sub("", reason))
        groups[kind, action, general].append((record_id, reason))
    return [
        RejectGroup(*key, len(records), records[:_REJECTS_SHOWN])
        for key, records in sorted(groups.items(), key=lambda group: -len(group[1]))
    ]


def _keep_in_words(number: re.Match[str]) -> str:
    """The 1 of "x1" is no figure; both sides of "640x480" are."""
    before = number.string[max(number.start() - 2, 0) : number.start()]
    return number[0] if before[-1:].isalpha() and not before[:1].isdigit() else "#"
