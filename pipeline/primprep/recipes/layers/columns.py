"""A layer of columns, computed by a user's own stage."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from primprep.engine.cluster import Cluster
from primprep.engine.results import Address, read_rows
from primprep.parts.part import find_part
from primprep.recipes.base.parts import UserParts
from primprep.recipes.layers.job import LayerJob
from primprep.recipes.layers.maker import LayerMaker, taken_keys
from primprep.settings import LayerSettings
from primprep.sources.corpus import Boxes
from primprep.stages.records import RESULT, STAGE
from primprep.writing.extra_columns import Place
from primschema import PrimError
from primschema.layers.writer import write_columns
from primschema.manifest import LayerRecord


class Columns(LayerMaker):
    kinds = ("columns",)

    def __init__(self, settings: LayerSettings, cluster: Cluster) -> None:
        super().__init__(settings, cluster)
        self.stage = find_part(settings.kind, STAGE, ["images", "features", "negatives"])

    @property
    def usual_name(self) -> str:
        return self.stage.name.rpartition(":")[2]

    def make(self, job: LayerJob) -> LayerRecord:
        media = job.open_files() if self.stage.per_media else list(job.stored.records.values())
        job.require_enough(record.id for record in media)
        if job.dataset.task.whole_image_first:  # A stage gets the same boxes as it does in a build.
            media = [replace(m, boxes=Boxes(islice(m.boxes, 1, None))) for m in media]
        columns = UserParts(None, None, [self.stage], []).add_columns(media, job.files)
        if taken := taken_keys(job.dataset).intersection(field.name for field in columns.fields):
            raise PrimError(
                f"Items already have a column {min(taken)!r}. Give it another name in the stage "
                f"{self.stage.name}."
            )
        job.dataset.task.with_columns(columns.fields)  # Raises if a type cannot be stored.

        [results], schema = columns.results, pa.schema(columns.fields)
        parts = []
        for split, number, index, _ in job.stored.shards:
            items = job.dataset.table(index, ["item_id", "media_id", "text_id"])
            table = self._values(items, results, schema).add_column(0, "item_id", items["item_id"])
            parts.append(write_columns(job.folder, self.name, split, number, table))
        return job.describe(parts, len(media), kind="columns", models={"stage": self.stage.record})

    def _values(
        self, items: pa.Table, results: Mapping[Place, Address], schema: pa.Schema
    ) -> pa.Table:
        """A row for each item. It is null if the item's image or video is missing."""
        places = [
            Place(item["media_id"], None if self.stage.per_media else item["text_id"])
            for item in items.to_pylist()
        ]
        found = read_rows((results[place] for place in places if place in results), RESULT)
        rows: list[object] = [next(found)[RESULT] if place in results else {} for place in places]
        return pa.Table.from_pylist(rows, schema)
