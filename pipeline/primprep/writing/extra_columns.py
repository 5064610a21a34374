"""Add columns to a task's items: those kept from the source, and those of users' stages."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import pyarrow as pa

from primprep.engine.results import Address, read_rows
from primprep.sources.corpus import Media
from primprep.stages.records import RESULT
from primprep.writing.shards import ShardPlan
from primschema.errors import PrimError
from primschema.writer import Sample


class Place(NamedTuple):
    """The items that some values belong to. With no text id, it is all those of the media."""

    media_id: str
    text_id: str | None = None


@dataclass
class ExtraColumns:
    fields: list[pa.Field] = field(default_factory=list)
    kept: Sequence[str] = ()
    results: list[dict[Place, Address]] = field(default_factory=list)
    """For each stage, where its values are in the cache."""

    def keep(self, names: Sequence[str], media: list[Media]) -> None:
        """Make columns of these extra keys of the source."""
        self.kept = names
        self.fields += [pa.field(name, _type_of_key(name, media)) for name in names]

    def add_results(self, stage: str, addresses: dict[Place, Address], types: pa.Schema) -> None:
        if not len(types):
            raise PrimError(f"The stage {stage} gave no columns.")
        self.fields += types
        self.results.append(addresses)

    def added_to(self, plan: ShardPlan, media: Sequence[Media]) -> ShardPlan:
        if not self.fields:
            return plan
        kept = {
            Place(record.id, text.id): {name: (text.extra or {}).get(name) for name in self.kept}
            for record in media
            for text in record.texts
        }
        places = [*kept, *(Place(record.id) for record in media)]
        results = [{at: stage[at] for at in places if at in stage} for stage in self.results]
        return _WithColumns(plan, [each.name for each in self.fields], kept, results)


@dataclass(frozen=True)
class _WithColumns(ShardPlan):
    plan: ShardPlan
    names: list[str]
    kept: dict[Place, dict[str, Any]]
    results: list[dict[Place, Address]]

    def samples(self) -> Iterator[Sample]:
        values: defaultdict[Place, dict[str, Any]] = defaultdict(dict, self.kept)
        for addresses in self.results:
            for place, row in zip(addresses, read_rows(addresses.values(), RESULT), strict=True):
                values[place] |= row[RESULT]
        empty = dict.fromkeys(self.names)
        for sample in self.plan.samples():
            shared = empty | values[Place(sample.media_id)]
            items = [
                item | shared | values[Place(sample.media_id, item["text_id"])]
                for item in sample.items
            ]
            yield replace(sample, items=items)

    def converted_columns(self) -> dict[str, pa.Array]:
        return self.plan.converted_columns()


def _type_of_key(name: str, media: list[Media]) -> pa.DataType:
    values = [(text.extra or {}).get(name) for record in media for text in record.texts]
    if all(value is None for value in values):
        raise PrimError(f"`keep_columns=` has {name!r}, but no record has such an extra key.")
    try:
        return pa.array(values).type
    except (pa.ArrowException, OverflowError, ValueError) as error:
        raise PrimError(
            f"`keep_columns=` has {name!r}, but its values are not all of one type: {error}"
        ) from None
