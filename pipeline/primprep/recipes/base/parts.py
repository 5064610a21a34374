"""The parts of a user's own that any build takes: a source reader, a filter and stages."""

from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa

from primprep.engine.cache import read_entry
from primprep.engine.ledger import Ledger
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.parts.part import Part, find_part
from primprep.recipes.base.estimate import Estimate
from primprep.recipes.base.files import OpenedFiles
from primprep.settings import DatasetSettings
from primprep.sources.corpus import Media, exclude_media
from primprep.sources.user import READER
from primprep.stages import records
from primprep.stages.records import FILTER, RESULT, STAGE, MediaRow, text_rows
from primprep.writing.extra_columns import ExtraColumns, Place
from primschema.errors import PrimError, UserCodeError
from primschema.manifest import ModelRecord


@dataclass(frozen=True)
class UserParts:
    reader: Part | None
    filter: Part | None
    stages: list[Part]
    keep_columns: list[str]

    @classmethod
    def find(cls, settings: DatasetSettings) -> Self:
        return cls(
            None if settings.reader is None else find_part(settings.reader, READER),
            None if settings.filter is None else find_part(settings.filter, FILTER),
            [find_part(stage, STAGE) for stage in settings.stages],
            list(dict.fromkeys(settings.keep_columns)),
        )

    @property
    def use_gpu(self) -> bool:
        return any(part.takes_device for part in (self.filter, *self.stages) if part)

    @property
    def open_files(self) -> bool:
        return any(stage.per_media for stage in self.stages)

    @property
    def read_records(self) -> bool:
        return bool(self.filter) or not all(stage.per_media for stage in self.stages)

    @property
    def recorded_models(self) -> dict[str, ModelRecord]:
        stages = {f"stage {number}": part for number, part in enumerate(self.stages, start=1)}
        parts = {"reader": self.reader, "filter": self.filter, **stages}
        return {role: part.record for role, part in parts.items() if part}

    @property
    def recorded_settings(self) -> dict[str, Any]:
        settings = {
            "reader": self.reader and self.reader.name,
            "filter": self.filter and self.filter.name,
            "stages": [stage.name for stage in self.stages],
            "keep_columns": self.keep_columns,
        }
        return {name: value for name, value in settings.items() if value}

    def add_columns(self, media: list[Media], files: OpenedFiles) -> ExtraColumns:
        """Run the stages."""
        columns = ExtraColumns()
        columns.keep(self.keep_columns, media)
        for part in self.stages:
            addresses = _run_stage(part, media, files)
            columns.add_results(part.name, addresses, _column_types(part, addresses))
        return columns

    def estimate(self, estimate: Estimate) -> None:
        for part in self.stages:
            estimate.add_model(records.stage_name(part), part.backend(records.unchanged))
        if self.stages or self.keep_columns:
            estimate.unknown.append("The space that `stages=` and `keep_columns=` add.")


def apply_filter(
    part: Part, media: list[Media], engine: Engine, ledger: Ledger
) -> tuple[list[Media], list[Media]]:
    """The media that are kept, twice: with the texts that are kept, and with those that are not."""
    rows, reason = list(text_rows(media)), f"filter {part.name}"
    verdicts = engine.run(records.filter_stage(part), rows).read(rows, RESULT)
    kept, removed = [], []
    for record in media:
        passes = {text.id: next(verdicts)[RESULT] for text in record.texts}
        if passes and not any(passes.values()):
            exclude_media(ledger, record, reason)
            continue
        kept.append(replace(record, texts=[text for text in record.texts if passes[text.id]]))
        if failed := [text for text in record.texts if not passes[text.id]]:
            ledger.exclude("text", reason, len(failed))
            removed.append(replace(record, texts=failed))
    if rows and not any(record.texts for record in kept):
        raise PrimError(
            f"{part} kept none of the {len(rows):,} texts. It must return True to keep."
        )
    return kept, removed


def _run_stage(part: Part, media: list[Media], files: OpenedFiles) -> dict[Place, Address]:
    if part.per_media:
        opened = files.images or files.videos
        rows = {Place(record.id): MediaRow(record, opened[record.id]) for record in media}
        return files.engine.run_keyed(records.media_stage(part), rows)
    texts = {Place(row.media.id, row.text.id): row for row in text_rows(media)}
    return files.engine.run_keyed(records.text_stage(part), texts)


def _column_types(part: Part, addresses: dict[Place, Address]) -> pa.Schema:
    """One partition may have only whole numbers or nulls, where another has fractions."""
    entries = dict.fromkeys(address.entry for address in addresses.values())
    schemas = [pa.schema(read_entry(entry).schema.field(RESULT).type) for entry in entries]
    try:
        return pa.unify_schemas([pa.schema([]), *schemas], promote_options="permissive")
    except pa.ArrowException as error:
        raise UserCodeError(f"{part} gave a column values of different types: {error}") from None
