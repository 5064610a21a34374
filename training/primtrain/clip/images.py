"""A model's embeddings of a dataset's images: stored ones, or else computed from the pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn import functional

from primschema import Dataset, PrimError
from primschema._shared.console import progress
from primschema._shared.pretrained.clip.files import ClipFiles
from primschema._shared.text import counted
from primschema.manifest import ModelRecord
from primschema.tables import LOCATION_FIELDS
from primtrain.clip.model import Clip, made

_IMAGES_READ_AT_ONCE = 32
# How the manifest begins to describe imported rows, if the first is not the mean of the others.
_WHOLE_IMAGE = "the whole image"


class ImageRows(NamedTuple):
    rows: Tensor
    """[images, width], of unit length."""
    places: dict[str, int]
    """Each image's row, by its media id."""

    def of(self, items: pa.Table) -> Tensor:
        """A row for each item."""
        return self.by_id(items["media_id"].to_pylist())

    def by_id(self, media_ids: Sequence[str]) -> Tensor:
        return self.rows[[self.places[each] for each in media_ids]]


@dataclass(frozen=True)
class ImageSource:
    dataset: Dataset
    layer: str | None
    """A layer of images or of features. None stands for the features in the shards."""

    @classmethod
    def choose(cls, dataset: Dataset, files: ClipFiles, layer: str | None = None) -> Self:
        """The named layer, or else this model's stored embeddings, or else the pictures."""
        if dataset.task.medium != "image":
            raise PrimError(f"CLIP models are scored on images, and {dataset.root} has videos.")
        names = [dataset.layer(layer).name] if layer else [None, *dataset.layers]
        sources = [cls(dataset, name) for name in names]
        usable = [each for each in sources if each.has_pictures or made(files, each.made_by)]
        if not usable:
            makers = ", ".join(each.made_by.name for each in sources if each.made_by)
            raise PrimError(
                f"{f'The layer {layer!r} of ' if layer else ''}{dataset.root} holds neither "
                f"pictures nor whole-image embeddings that clip:{files.name} made"
                + (f" (its features are those of {makers})" if makers else "")
                + ". Add the pictures with `primprep add images`."
            )
        source = min(usable, key=lambda each: (each.missing, each.has_pictures))
        if source.missing:
            raise PrimError(
                f"The layer {source.layer!r} of {dataset.root} lacks "
                f"{counted(source.missing, 'image')}. "
                "A score on only the rest would not be comparable: add the layer again with all "
                "of them, or build the dataset without them."
            )
        return source

    @property
    def has_pictures(self) -> bool:
        return bool(self.layer) and self.dataset.manifest.layers[str(self.layer)].kind == "images"

    @property
    def missing(self) -> int:
        return self.dataset.manifest.layers[self.layer].missing if self.layer else 0

    @property
    def made_by(self) -> ModelRecord | None:
        """The model that made these features, if their first row is of the whole image."""
        manifest = self.dataset.manifest
        if not self.dataset.task.whole_image_first:
            return None
        if self.layer:
            return manifest.layers[self.layer].models.get("regions")
        imported: Any = manifest.settings.get("features")
        if not imported:
            return manifest.models.get("regions")
        is_whole = imported.get("rows", "").startswith(_WHOLE_IMAGE)
        return manifest.models.get("features") if is_whole else None

    def __str__(self) -> str:
        return f"the layer {self.layer}" if self.layer else "the stored embeddings"

    def embed(self, clip: Clip, split: str) -> ImageRows:
        columns = ["media_id", *(field.name for field in LOCATION_FIELDS)]
        samples = {row["media_id"]: row for row in self.dataset.items(split, columns).to_pylist()}
        data = self._read(split, list(samples.values()))
        if self.has_pictures:
            rows = clip.embed_images(data)
        else:
            first_rows = np.array([rows[0].copy() for rows in data], np.float32)
            rows = functional.normalize(torch.from_numpy(first_rows).view(-1, clip.files.width))
        return ImageRows(rows, {media_id: place for place, media_id in enumerate(samples)})

    def _read(self, split: str, samples: list[dict[str, Any]]) -> Iterator[Any]:
        """Each sample's picture, or its rows of features."""
        layer = self.dataset.layer(self.layer) if self.layer else None
        if layer:
            index = {row["media_id"]: row for row in layer.table(split).to_pylist()}
            samples = [index[sample["media_id"]] for sample in samples]
        with progress(f"images of {split}", len(samples)) as advance:
            for start in range(0, len(samples), _IMAGES_READ_AT_ONCE):
                some = samples[start : start + _IMAGES_READ_AT_ONCE]
                if layer:
                    key = "image" if self.has_pictures else layer.name
                    yield from (members[key] for members in layer.read_rows(some))
                else:
                    yield from self.dataset.features_of(some)
                advance(len(some))
