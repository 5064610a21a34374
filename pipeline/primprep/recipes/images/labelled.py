"""The recipe of a user's own task: images, their texts, and a function that labels each text."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from primprep.parts.part import reporting_errors
from primprep.recipes.base.estimate import Estimate
from primprep.recipes.base.files import OpenedFiles
from primprep.recipes.images.recipe import ImageRecipe
from primprep.settings import ImageSettings
from primprep.sources.corpus import Media, Text, as_record, captions
from primprep.splits.official import official_splits, split_warnings
from primprep.writing.labelled_samples import LabelledImage, LabelledShard
from primschema.errors import PrimError
from primschema.manifest import Manifest


class LabelledRecipe(ImageRecipe[ImageSettings]):
    def write(self, media: list[Media], files: OpenedFiles, folder: Path) -> Manifest:
        splits = self._split(media)
        # Labels come before the models, so that a fault in them shows at once.
        labels = {(m.id, text.id): self._label(m, text) for m in media for text in m.texts}
        parsed = self.parse(media)
        self.extract_features(media, files)

        def plan(_: str, members: Sequence[Media]) -> LabelledShard:
            images = [
                LabelledImage(
                    record,
                    [parsed.address(text.text) for text in record.texts],
                    [labels[record.id, text.id] for text in record.texts],
                    self.features.get(record.id),
                )
                for record in members
            ]
            return LabelledShard(images)

        records, written = self.write_shards(folder, splits, plan)
        return self.manifest(
            folder,
            written,
            chain.from_iterable(splits.values()),
            name=f"{self.corpus.name}-{self.task.name}",
            feature_dim=self.feature_dim,
            settings=self.recorded_settings,
            models=self.recorded_models,
            splits=records,
        )

    def estimate(self, media: list[Media], estimate: Estimate) -> None:
        estimate.add_parsing(self.parser, captions(media))
        shape_of = self.estimate_features(media, estimate)
        for name, members in self._split(media).items():
            estimate.splits[name] = {"media": len(members), "items": len(captions(members))}
            for record in members:
                estimate.add_sample(captions([record]), shape_of(record), has_boxes=True)

    def _split(self, media: list[Media]) -> dict[str, list[Media]]:
        self.require_items(media)
        shared = self.corpus.shares_images
        splits = official_splits(media, self.corpus.roles, self.settings.seed, self.ledger, shared)
        self.warnings += split_warnings(media, splits, shared)
        return splits

    def _label(self, media: Media, text: Text) -> dict[str, Any]:
        assert self.task.label
        record, columns = as_record(media, text), self.task.format.columns
        with reporting_errors(f"The label function of the task {self.task.name}", record):
            given = self.task.label(record)
        where = f"The label of {media.id}/{text.id} is {given!r}"
        if not isinstance(given, dict) or given.keys() != {column.name for column in columns}:
            names = ", ".join(column.name for column in columns)
            raise PrimError(f"{where}. It must be a dict with the task's columns: {names}.")
        try:
            return {column.name: _as_stored(given[column.name], column.type) for column in columns}
        except (pa.ArrowException, OverflowError) as error:
            raise PrimError(f"{where}, which the task's columns cannot hold: {error}") from None


def _as_stored(value: object, stored_type: pa.DataType) -> Any:
    """A cast refuses to store 2.5 as an integer, where a direct conversion would give 2."""
    return pa.array([value]).cast(stored_type)[0].as_py()
