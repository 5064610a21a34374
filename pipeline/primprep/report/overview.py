"""The figures that the page and the terminal both show."""

import re
from collections import defaultdict
from dataclasses import dataclass

from primprep.audit.compositions.coverage import PairCoverage
from primprep.audit.contents import Contents, tuples
from primschema import Dataset
from primschema.display.layers import LayerSummary, summarise_layers
from primschema.manifest import REJECTS_NAME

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
    """The reason without its numbers and file name, so that like reasons fall in one group."""
    count: int
    examples: list[tuple[str, str]]
    """Record ids and their reasons in full."""


@dataclass(frozen=True)
class Overview:
    bytes: int
    media: int
    splits: dict[str, SplitSize]
    layers: dict[str, LayerSummary]
    pairs: dict[str, PairRow]
    """The pair with the most test items comes first."""
    rejects: list[RejectGroup]
    """The largest group first."""


def overview(contents: Contents, pairs: dict[str, PairRow]) -> Overview:
    manifest = contents.manifest
    return Overview(
        bytes=sum(file.size for file in manifest.files.values()),
        media=len(set().union(*contents.media.values())),
        splits={split: _size(contents, split) for split in manifest.splits},
        layers=summarise_layers(manifest),
        pairs=pairs,
        rejects=_rejects(contents.dataset) if REJECTS_NAME in manifest.files else [],
    )


def _size(contents: Contents, split: str) -> SplitSize:
    table, novelty = contents.splits[split], {}
    if "novelty" in table.column_names:
        counts = {row["values"]: row["counts"] for row in table["novelty"].value_counts().tolist()}
        novelty = {label: counts.get(label, 0) for label in ("seen", "novel", "unseen")}
    return SplitSize(len(contents.media[split]), len(table), novelty)


def _rejects(dataset: Dataset) -> list[RejectGroup]:
    groups = defaultdict(list)
    rows = tuples(dataset.rejects(), "kind", "action", "record_id", "reason")
    for kind, action, record_id, reason in rows:
        general = _NUMBER.sub(_placeholder, _FILE_NAME.sub("", reason))
        groups[kind, action, general].append((record_id, reason))
    return [
        RejectGroup(*key, len(records), records[:_REJECTS_SHOWN])
        for key, records in sorted(groups.items(), key=lambda group: -len(group[1]))
    ]


def _placeholder(number: re.Match[str]) -> str:
    """Replace a number with #, unless it is part of a name. "x1" stays; "640x480" is "#x#"."""
    before = number.string[max(number.start() - 2, 0) : number.start()]
    return number[0] if before[-1:].isalpha() and not before[:1].isdigit() else "#"
