"""The report's examples of negatives, with their changes marked."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow.compute as pc
from markupsafe import Markup

from primprep.audit.findings import Audit
from primprep.audit.negatives import SHORTCUTS
from primschema import Dataset
from primschema.hashing import draw
from primschema.negatives import KINDS
from primschema.negatives.reader import flattened
from primschema.tables import Item

Pieces = list[tuple[str, bool]]
"""A text in parts, each with whether it was changed."""


class Example(NamedTuple):
    kind: str
    media_id: str
    true: Pieces
    false: Pieces
    picture: Markup | None


class NegativesSection(NamedTuple):
    layer: str
    split: str
    examples: list[Example]
    scores: list[dict[str, Any]]
    """The blind baselines' accuracies on the split, as the audit gives them."""


def negatives_section(
    dataset: Dataset, audit: Audit, most: int, thumbnails: Callable[[Item], list[Markup]]
) -> NegativesSection | None:
    """An example of each kind, from the split that has the most negatives outside training."""
    finding = next((each for each in audit.findings if each.check == SHORTCUTS.name), None)
    if not finding or not (scores := finding.figures["scores"]):
        return None
    largest = max(scores, key=lambda row: row["all"]["negatives"])
    layer, split = largest["layer"], largest["split"]
    media_ids = dataset.items(split, ["media_id"])["media_id"]
    examples = []
    for negative in list(_one_of_each_kind(dataset, layer, split))[:most]:
        changes = negative["changes"]
        pictures = thumbnails(dataset.item(split, media_ids.index(negative["media_id"]).as_py()))
        example = Example(
            negative["kind"],
            negative["media_id"],
            _pieces(negative["text"], ((c["true_start"], c["true_end"]) for c in changes)),
            _pieces(negative["negative"], ((c["start"], c["end"]) for c in changes)),
            pictures[len(pictures) // 2] if pictures else None,
        )
        examples.append(example)
    own = [row for row in scores if (row["layer"], row["split"]) == (layer, split)]
    return NegativesSection(layer, split, examples, own)


def _one_of_each_kind(dataset: Dataset, layer: str, split: str) -> Iterator[dict[str, Any]]:
    negatives = flattened(dataset.layer(layer).table(split))
    for kind in KINDS:
        rows = negatives.filter(pc.field("kind") == kind)
        if rows := rows.filter(rows["evaluation"]) or rows:
            yield rows.slice(draw(0, "report", kind) % len(rows), 1).to_pylist()[0]


def _pieces(text: str, spans: Iterable[tuple[int, int]]) -> Pieces:
    pieces: Pieces = []
    done = 0
    for start, end in spans:
        start = end - len(text[start:end].lstrip())
        pieces += (text[done:start], False), (text[start:end], True)
        done = end
    return [piece for piece in (*pieces, (text[done:], False)) if piece[0]]
