"""Open a dataset, and read any item's arrays by byte offset. Every byte served is checked."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.core import url_to_fs
from numpy.typing import NDArray

from primschema.errors import DatasetError
from primschema.hashing import checksum
from primschema.manifest import MANIFEST_NAME, REJECTS_NAME, Manifest, SplitRecord
from primschema.tables import EPISODES, ITEMS_BY_TASK

_REMEDY = "Run `primprep verify` on the dataset, then copy or build it again."


class Dataset:
    """A built dataset. It holds no open file, so it can be pickled and forked freely.

    `location` is the dataset's folder, or a folder with exactly one dataset directly below it.
    """

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.filesystem, root = url_to_fs(os.fspath(location))
        self.root: str = self._find_root(root.rstrip("/"), os.fspath(location))
        path = self.path(MANIFEST_NAME)
        self.manifest = Manifest.from_json(self.filesystem.cat_file(path), path)
        if self.manifest.task not in ITEMS_BY_TASK:
            raise DatasetError(
                f"{path} is for the task {self.manifest.task!r}, which this release does not "
                "know. Upgrade primprep."
            )

    def path(self, name: str) -> str:
        """The full path of a file that the manifest names."""
        return f"{self.root}/{name}"

    def items(self, split: str, columns: Sequence[str] | None = None) -> pa.Table:
        """A split's items, a row each, in stored order."""
        tables = [self.table(shard.index, columns) for shard in self._split(split).shards]
        if not tables:
            empty = ITEMS_BY_TASK[self.manifest.task].empty_table()
            return empty if columns is None else empty.select(list(columns))
        return pa.concat_tables(tables)

    def episodes(self) -> pa.Table:
        """The meta-learning episodes, a row each, as ids of training items. There may be none."""
        names = self.manifest.episodes.files if self.manifest.episodes else []
        return pa.concat_tables(map(self.table, names)) if names else EPISODES.empty_table()

    def rejects(self) -> pa.Table:
        """Every record that the build dropped or repaired."""
        return self.table(REJECTS_NAME)

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        """One of the dataset's Parquet files."""
        data = self._read(name)
        if hashlib.sha256(data).hexdigest() != self.manifest.files[name].sha256:
            raise DatasetError(f"{self.path(name)} differs from its manifest entry. {_REMEDY}")
        return pq.ParquetFile(pa.BufferReader(data)).read(columns and list(columns))

    def features(self, item: Mapping[str, Any]) -> NDArray[np.float16]:
        """An item's features, [rows, feature_dim]; feature_dim is 0 where none were computed."""
        if not self.manifest.feature_dim:
            return np.empty((item["row_count"], 0), np.float16)
        return self._array(item, "features", np.dtype("<f2"), self.manifest.feature_dim)

    def boxes(self, item: Mapping[str, Any]) -> NDArray[np.float32]:
        """An item's boxes, [rows, 4]: x1, y1, x2, y2 in pixels. A video's have no rows."""
        if item["boxes_offset"] is None:
            return np.empty((0, 4), np.float32)
        return self._array(item, "boxes", np.dtype("<f4"), 4)

    def _array(
        self, item: Mapping[str, Any], field: str, dtype: np.dtype[Any], width: int
    ) -> NDArray[Any]:
        name, offset, size = item["shard"], item[f"{field}_offset"], item[f"{field}_size"]
        if name not in self.manifest.files:
            raise DatasetError(f"{name} is not a shard of {self.root}. {_REMEDY}")
        data = bytearray(self._read(name, offset, offset + size))
        if checksum(data) != item[f"{field}_xxh3"]:
            fault = "is cut short" if len(data) < size else "is altered"
            raise DatasetError(
                f"{self.path(name)} {fault} at the {field} of sample {item['sample_key']}. "
                f"{_REMEDY}"
            )
        # The index gives the shape, which saves parsing the .npy header: most of np.load's time.
        rows = item["row_count"]
        header = size - rows * width * dtype.itemsize
        if header != 10 + int.from_bytes(data[8:10], "little"):
            raise DatasetError(
                f"The {field} of sample {item['sample_key']} in {self.path(name)} do not have "
                f"the recorded shape, {rows} by {width}. {_REMEDY}"
            )
        return np.frombuffer(data, dtype, offset=header).reshape(rows, width)

    def _read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        try:
            data: bytes = self.filesystem.cat_file(self.path(name), start, end)
        except FileNotFoundError:
            raise DatasetError(f"{self.path(name)} is missing. {_REMEDY}") from None
        return data

    def _split(self, split: str) -> SplitRecord:
        if split not in self.manifest.splits:
            raise DatasetError(
                f"{self.root} has no split {split!r}; it has {', '.join(self.manifest.splits)}."
            )
        return self.manifest.splits[split]

    def _find_root(self, root: str, as_given: str) -> str:
        filesystem = self.filesystem
        if filesystem.isfile(f"{root}/{MANIFEST_NAME}"):
            return root
        children = filesystem.ls(root, detail=False) if filesystem.isdir(root) else []
        below: list[str] = sorted(
            child.rstrip("/")
            for child in children
            # Hidden folders are builds in progress.
            if not child.rstrip("/").rpartition("/")[2].startswith(".")
            and filesystem.isfile(f"{child.rstrip('/')}/{MANIFEST_NAME}")
        )
        if len(below) > 1:
            raise DatasetError(f"{as_given} holds several datasets. Name one: {', '.join(below)}")
        if not below:
            raise DatasetError(
                f"No dataset at {as_given}: there is no {MANIFEST_NAME} in it or directly below "
                "it. Build one with `primprep build`."
            )
        return below[0]
