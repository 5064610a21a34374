"""Write a layer's tars. Workers get plans, and take the pictures or features from the cache."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from primprep.engine.arrays import MatrixReader
from primprep.engine.cache import read_entry
from primprep.engine.results import Address
from primprep.sources.files.media import MediaFile
from primprep.stages.regions import as_float16
from primschema.layers.members import IMAGE_BOXES, frame_member
from primschema.layers.writer import LayerSample, Written, write_samples
from primschema.storage.tar_writing import npy_bytes


class Content(Protocol):
    """What a layer holds for one image or video."""

    def members(self, read: MatrixReader) -> Mapping[str, bytes]: ...


class StoredImage(NamedTuple):
    file: MediaFile
    prepared: Address
    boxes: NDArray[np.float32]
    """In the pixels of the upright file."""

    def members(self, read: MatrixReader) -> dict[str, bytes]:
        [row] = read_entry(self.prepared.entry).slice(self.prepared.row, 1).to_pylist()
        boxes = (self.boxes * np.tile(row["scale"], 2)).astype("<f4")
        return {row["extension"]: row["data"] or self.file.read(), IMAGE_BOXES: npy_bytes(boxes)}


class StoredFrames(NamedTuple):
    prepared: Address

    def members(self, read: MatrixReader) -> dict[str, bytes]:
        frames = read_entry(self.prepared.entry)["frames"][self.prepared.row].as_py()
        return {frame_member(number): frame for number, frame in enumerate(frames)}


class StoredFeatures(NamedTuple):
    layer: str
    media_id: str
    features: Address
    own_boxes: NDArray[np.float32] | None = None

    def members(self, read: MatrixReader) -> dict[str, bytes]:
        features = as_float16(read(self.features), self.media_id).astype("<f2")
        members = {f"{self.layer}.npy": npy_bytes(features)}
        if self.own_boxes is not None:
            members[f"{self.layer}_boxes.npy"] = npy_bytes(self.own_boxes.astype("<f4"))
        return members


def write_layer_shard(
    folder: Path,
    layer: str,
    split: str,
    number: int,
    plans: Sequence[tuple[LayerSample, Content | None]],
) -> Written:
    read = MatrixReader()
    samples = (
        sample._replace(members=content.members(read)) if content else sample
        for sample, content in plans
    )
    return write_samples(folder, layer, split, number, samples)
