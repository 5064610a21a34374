"""The report of a composition dataset: novel test items, held-out pairs and episodes."""

from collections import defaultdict
from itertools import chain, zip_longest
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from primprep.audit.compositions.coverage import pair_coverage
from primprep.audit.compositions.held_out_pairs import HeldOutPairs, items_of_pairs
from primprep.audit.contents import Contents, tuples
from primprep.report.overview import PairRow
from primprep.report.paper import Counts, paper_counts
from primprep.report.task_report import TaskReport, shuffled
from primschema.display.drawing import Drawing, pair_words
from primschema.tables import Item

_EPISODES_SHOWN = 2
_SHOTS_SHOWN = 4


class Episode(NamedTuple):
    number: int
    target: str
    lists: dict[str, list[Drawing]]


def _novel_items(contents: Contents, count: int) -> list[Item]:
    """One item of each held-out pair in turn, each of another image. Other test items follow."""
    if not contents.tests:
        return []
    split, held_out = contents.tests[0], HeldOutPairs.of(contents.dataset)
    of_pair = defaultdict(list)
    for row in items_of_pairs(contents.splits[split], held_out.counts_as, "item_id"):
        of_pair[held_out.counts_as[row[:3]][0]].append(row[3])
    turns = zip_longest(*map(shuffled, sorted(of_pair.values(), key=len, reverse=True)))
    media_of = dict(tuples(contents.splits[split], "item_id", "media_id"))
    chosen: dict[str, str] = {}
    for item_id in filter(None, chain(*turns, shuffled(list(media_of)))):
        if len(chosen) == count:
            break
        chosen.setdefault(media_of[item_id], item_id)
    return contents.whole_items(split, chosen.values())


def _pairs(contents: Contents) -> dict[str, PairRow]:
    try:
        source = TypeAdapter(Counts).validate_python(contents.manifest.statistics.get("heldout"))
    except ValidationError:  # The format does not require these statistics.
        source = {}
    paper = paper_counts(contents.manifest)
    stored = pair_coverage(contents, HeldOutPairs.of(contents.dataset))
    return {
        pair: PairRow(stored[pair], source.get(pair, {}), paper.get(pair, {}))
        for pair in sorted(stored, key=lambda pair: (-stored[pair].test_items, pair))
    }


def _first_episodes(contents: Contents) -> list[Episode]:
    def drawn(item_ids: list[str]) -> list[Drawing]:
        items = contents.whole_items("train", item_ids[:_SHOTS_SHOWN])
        return [Drawing(item, pair_words(item)) for item in items]

    lists = ("support_modifier", "support_noun", "query")
    rows = contents.dataset.episodes().slice(0, _EPISODES_SHOWN).to_pylist()
    return [
        Episode(number, f"{row['modifier']} {row['noun']}", {n: drawn(row[n]) for n in lists})
        for number, row in enumerate(rows)
    ]


COMPOSITIONS_REPORT = TaskReport(
    "compositions_page.html",
    choose_items=_novel_items,
    pairs=_pairs,
    page_values=lambda contents: {"episodes": _first_episodes(contents)},
)
