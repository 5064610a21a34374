"""Open a dataset, and read any item's arrays by byte offset. Everything read is checksummed."""

import hashlib
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from primschema._shared.text import counted, printable
from primschema.errors import DatasetError
from primschema.layers import Layer
from primschema.manifest import (
    MANIFEST_NAME,
    REJECTS_NAME,
    FileRecord,
    Manifest,
    SplitRecord,
    media_table_name,
)
from primschema.storage import Span, open_storage
from primschema.storage.members import BOXES, Member, features_member
from primschema.tables import EPISODES, MEDIA, OPTIONAL_COLUMNS, Item
from primschema.tasks import FORMATS, TaskFormat, inferred_format

if TYPE_CHECKING:
    from primschema.display.notebook import ItemView
    from primschema.display.pictures import Pictures

_REMEDY = "Run `primprep verify` on the dataset, then copy or build it again."


class Dataset:
    """A built dataset. It holds no open file, so it can be pickled and forked freely.

    In a notebook it is shown as a summary, and `show` draws one of its items.

    Args:
        location: The dataset's folder or URL, or one with exactly one dataset directly below it.

    Attributes:
        manifest: What the dataset holds, and how it was made.
    """

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.storage = open_storage(location)
        self.root, text = self._find_manifest(os.fspath(location))
        self.manifest = Manifest.from_json(text, self.path(MANIFEST_NAME))
        self._pictures_below: dict[Path, Pictures] = {}

    def __repr__(self) -> str:
        manifest = self.manifest
        sizes = ", ".join(f"{split} {size:,}" for split, size in self.sizes.items())
        width = manifest.feature_dim
        parts = [
            f"{type(self).__name__} {manifest.name!r} ({manifest.task}) at {self.root}: "
            + counted(sum(self.sizes.values()), "item")
            + (f" ({sizes})" if sizes else ""),
            f"features of width {width:,}" if width else "no features",
            *(f"layer {name}" for name in manifest.layers),
        ]
        return f"<{printable(', '.join(parts), 1000)}>"

    def _repr_html_(self) -> str:
        from primschema.display.notebook import summary_html  # Jinja is slow to import.

        return summary_html(self)

    @property
    def splits(self) -> list[str]:
        """The names of the splits, in stored order."""
        return list(self.manifest.splits)

    @property
    def sizes(self) -> dict[str, int]:
        """The number of items in each split."""
        return {name: split.items for name, split in self.manifest.splits.items()}

    @cached_property
    def task(self) -> TaskFormat:
        """The task's format. If the task is not registered, it is inferred from the columns."""
        name = self.manifest.task
        return FORMATS[name] if name in FORMATS else inferred_format(name, self.schema)

    @cached_property
    def schema(self) -> pa.Schema:
        """The columns that the items have: the task's, and any that the build added."""
        for split in self.manifest.splits.values():
            for shard in split.shards:
                return self._parquet(shard.index).schema_arrow
        name = self.manifest.task
        return (FORMATS[name] if name in FORMATS else TaskFormat(name, name, [])).schema

    @property
    def location(self) -> str:
        """The full path or URL, which opens the dataset again."""
        return self.root

    @property
    def filesystem(self) -> Any:
        """The fsspec file system that holds the dataset. Do not keep it across a fork."""
        return self.storage.filesystem

    def path(self, name: str) -> str:
        """The full path of a file that the manifest names."""
        return f"{self.root}/{name}"

    def items(self, split: str, columns: Sequence[str] | None = None) -> pa.Table:
        """A split's items, a row each, in stored order.

        An older dataset may lack a column. It is then null if `columns` names it, and otherwise
        absent.
        """
        record = self._split(split)
        tables = [self.table(shard.index, columns) for shard in record.shards]
        items = pa.concat_tables(tables) if tables else self.schema.empty_table()
        if columns is None or items.column_names == list(columns):
            return items
        found = dict(zip(items.column_names, items.columns, strict=True))
        if newer := OPTIONAL_COLUMNS.intersection(columns) - found.keys():
            fields = [field for field in self.task.columns if field.name in newer]
            found |= {field.name: pa.nulls(record.items, field.type) for field in fields}
        return pa.table({name: found[name] for name in columns if name in found})

    def item(self, split: str, which: int | str) -> dict[str, Any]:
        """One item of a split, with all its columns.

        Args:
            split: The split's name.
            which: The item's position in `items(split)`, or its `item_id`.
        """
        record = self._split(split)
        if isinstance(which, str):
            position: int = self.items(split, ["item_id"])["item_id"].index(which).as_py()
        else:
            position = which + record.items if which < 0 else which
        for shard in record.shards:
            if 0 <= position < shard.items:
                return dict(self.table(shard.index).slice(position, 1).to_pylist()[0])
            position -= shard.items
        raise DatasetError(
            f"The split {split!r} has no item {which!r}. It has {counted(record.items, 'item')}."
        )

    def show(
        self,
        split: str = "train",
        which: int | str = 0,
        *,
        source: str | os.PathLike[str] | None = None,
    ) -> "ItemView":
        """Draw one item in a notebook: its picture, its text, and any effects and masks.

        Args:
            split: The split's name.
            which: The item's position in `items(split)`, or its `item_id`.
            source: The item's image or video file, or a folder in which that file is named after
                the item's `media_id`, as in the public corpora. A dataset with a layer of images
                or frames needs none, nor does the one that a build returns. With no picture, the
                boxes are drawn on a blank.
        """
        from primschema.display.notebook import ItemView
        from primschema.display.stored_pictures import picture_layers, stored_thumbnails

        item = self.item(split, which)
        if source is None and (stored := stored_thumbnails(self, item)):
            return ItemView(self, split, item, stored, searched=True)
        pictures = self._source_pictures if source is None else self._pictures_at(source, item)
        stretched = bool(self.manifest.settings.get("stretched_images"))
        thumbnails = pictures.thumbnails(item, stretched) if pictures else []
        return ItemView(self, split, item, thumbnails, bool(pictures or picture_layers(self)))

    def _pictures_at(self, source: str | os.PathLike[str], item: Item) -> "Pictures":
        from primschema.display.pictures import Pictures

        path, medium = Path(source).expanduser().resolve(), self.task.medium
        if path.is_file():
            return Pictures({item["media_id"]: path}, medium)
        if path not in self._pictures_below:  # Listing all of COCO takes seconds.
            self._pictures_below[path] = Pictures.below(path, medium)
        return self._pictures_below[path]

    @cached_property
    def _source_pictures(self) -> "Pictures | None":
        """The dataset's images or videos. A subclass that knows its source overrides this."""
        return None

    @property
    def layers(self) -> list[str]:
        """The names of the layers that have been added to it."""
        return list(self.manifest.layers)

    def layer(self, name: str) -> Layer:
        """One layer, such as "images"."""
        return Layer(self, name)

    def media(self, split: str) -> pa.Table:
        """A split's images or videos, a row each: `media_id`, `file`, `file_xxh3` and `texts`.

        `texts` also has the captions that gave no item. A dataset from an earlier release has
        only the texts of its items, and no file names.
        """
        self._split(split)
        if media_table_name(split) in self.manifest.files:
            return self.table(media_table_name(split))
        texts: dict[str, dict[str, dict[str, str]]] = {}
        for row in self.items(split, ["media_id", "text_id", "text"]).to_pylist():
            texts.setdefault(row.pop("media_id"), {})[row["text_id"]] = row
        rows = [{"media_id": id_, "texts": list(each.values())} for id_, each in texts.items()]
        return pa.Table.from_pylist(rows, MEDIA)

    def episodes(self) -> pa.Table:
        """The meta-learning episodes, a row each, as ids of training items. There may be none."""
        names = self.manifest.episodes.files if self.manifest.episodes else []
        return pa.concat_tables(map(self.table, names)) if names else EPISODES.empty_table()

    def rejects(self) -> pa.Table:
        """Every record that the build dropped or repaired."""
        return self.table(REJECTS_NAME)

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        """One of the dataset's Parquet files."""
        return self._parquet(name).read(columns and list(columns))

    def _parquet(self, name: str) -> pq.ParquetFile:
        record = self._record(name)
        try:
            data = self.storage.read(self.path(name), record.size)
        except FileNotFoundError:
            raise DatasetError(f"{self.path(name)} is missing. {_REMEDY}") from None
        if hashlib.sha256(data).hexdigest() != record.sha256:
            raise DatasetError(
                f"{self.path(name)} differs from its manifest entry. If the dataset was rebuilt "
                f"after you opened it, open it again. {_REMEDY}"
            )
        # Arrow gets its own copy: one of its threads freeing Python's bytes at exit would abort.
        copy = pa.BufferOutputStream()
        copy.write(data)
        return pq.ParquetFile(pa.BufferReader(copy.getvalue()))

    def features(self, item: Item) -> NDArray[np.float16]:
        """An item's features, [rows, feature_dim]; feature_dim is 0 where none were computed."""
        return self.features_of([item])[0]

    def boxes(self, item: Item) -> NDArray[np.float32]:
        """An item's boxes, [rows, 4]: x1, y1, x2, y2 in pixels. A video's have no rows."""
        return self.boxes_of([item])[0]

    def features_of(self, items: Sequence[Item]) -> list[NDArray[np.float16]]:
        """Each item's `features`, in order. This is the quick way to read a batch.

        The arrays may share one buffer. Copy any that you keep, so that the rest can be freed.
        """
        if not self.manifest.feature_dim:
            return [np.empty((item["row_count"], 0), np.float16) for item in items]
        return self._arrays(items, features_member(self.manifest.feature_dim))

    def padded_features(self, items: Sequence[Item]) -> NDArray[np.float16]:
        """The items' features as one array, [items, most rows, feature_dim], padded with zeros."""
        counts, width = [item["row_count"] for item in items], self.manifest.feature_dim
        batch = np.empty((len(items), max(counts, default=0), width), np.float16)
        arrays = [padded[:count] for padded, count in zip(batch, counts, strict=True)]
        if not (width and self._read_in_place(items, features_member(width), arrays)):
            for array, features in zip(arrays, self.features_of(items), strict=True):
                array[:] = features
        for place, count in enumerate(counts):
            if count < batch.shape[1]:
                batch[place, count:] = 0
        return batch

    def boxes_of(self, items: Sequence[Item]) -> list[NDArray[np.float32]]:
        """Each item's `boxes`, in order. This is the quick way to read a batch."""
        stored = iter(self._arrays([i for i in items if i["boxes_offset"] is not None], BOXES))
        return [
            np.empty((0, 4), np.float32) if item["boxes_offset"] is None else next(stored)
            for item in items
        ]

    def _arrays(self, items: Sequence[Item], member: Member) -> list[NDArray[Any]]:
        spans = self._spans(items, member)
        arrays = []
        for item, span, data in zip(items, spans, self._read_once(spans), strict=True):
            try:
                arrays.append(member.decode(data, item))
            except ValueError as fault:
                raise DatasetError(f"{span.path} {fault}. {_REMEDY}") from None
        return arrays

    def _read_in_place(
        self, items: Sequence[Item], member: Member, arrays: list[NDArray[Any]]
    ) -> bool:
        """False if the storage cannot, or if anything is amiss, which `_arrays` then explains."""
        try:
            headers = self.storage.read_ends(self._spans(items, member), arrays)
        except FileNotFoundError:
            return False
        return headers is not None and all(map(member.is_intact, headers, arrays, items))

    def _read_once(self, spans: list[Span]) -> list[NDArray[np.uint8]]:
        """Each span's bytes. Items of one sample have the same span, which is read only once."""
        distinct = list(dict.fromkeys(spans))
        try:
            buffers = self.storage.read_spans(distinct)
        except FileNotFoundError as error:
            raise DatasetError(f"{error.filename} is missing. {_REMEDY}") from None
        if len(distinct) == len(spans):
            return buffers
        read = dict(zip(distinct, buffers, strict=True))
        unserved = dict(read)
        # A copy, so that masking one item in place cannot change another of its sample.
        return [unserved.pop(span) if span in unserved else read[span].copy() for span in spans]

    def _spans(self, items: Sequence[Item], member: Member) -> list[Span]:
        tars: dict[str, tuple[str, int]] = {}
        spans = []
        for item in items:
            if (shard := item["shard"]) not in tars:
                name = self._tar_of(shard, member)
                tars[shard] = self.path(name), self._record(name).size
            (path, end), offset, size = tars[shard], item[member.offset], item[member.size]
            if offset is None or not 0 <= offset < offset + size <= end:
                raise DatasetError(
                    f"The {member.field} of sample {item['sample_key']} do not lie within "
                    f"{path}. {_REMEDY}"
                )
            spans.append(Span(path, offset, size))
        return spans

    def _tar_of(self, shard: str, member: Member) -> str:
        """The tar that holds this member for a shard's samples. A view of a layer has its own."""
        return shard

    def _record(self, name: str) -> FileRecord:
        """A file's manifest entry. Only listed files are opened, so none is outside the dataset."""
        if name not in self.manifest.files:
            raise DatasetError(f"{name} is not a file of {self.root}. {_REMEDY}")
        return self.manifest.files[name]

    def _split(self, split: str) -> SplitRecord:
        if split not in self.manifest.splits:
            raise DatasetError(
                f"{self.root} has no split {split!r}; it has {', '.join(self.manifest.splits)}."
            )
        return self.manifest.splits[split]

    def _find_manifest(self, as_given: str) -> tuple[str, bytes]:
        """The dataset's root, and the text of its manifest."""
        root = self.storage.root
        if (text := self._manifest_in(root)) is not None:
            return root, text
        below = {
            f"{root}/{name}": text
            for name in self.storage.names_in(root)
            # Hidden folders are builds in progress.
            if not name.startswith(".") and (text := self._manifest_in(f"{root}/{name}"))
        }
        if len(below) > 1:
            raise DatasetError(f"{as_given} holds several datasets. Name one: {', '.join(below)}")
        if not below:
            raise DatasetError(
                f"No dataset at {as_given}: there is no {MANIFEST_NAME} in it or directly below "
                "it. Build one with `primprep build`."
            )
        return below.popitem()

    def _manifest_in(self, folder: str) -> bytes | None:
        try:
            return self.storage.read(f"{folder}/{MANIFEST_NAME}")
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except PermissionError:
            # Skip a neighbouring folder that cannot be read, such as lost+found.
            if folder == self.storage.root:
                raise
            return None
