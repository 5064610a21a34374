"""The images of a run: embeddings from a frozen tower, or pictures for one that trains."""

from collections.abc import Sequence
from functools import cache, partial

import torch
from torch import Tensor

from primschema import Dataset, PrimError
from primschema._shared.pretrained.clip.files import ClipFiles
from primschema.hashing import digest
from primtrain.clip.images import ImageRows, ImageSource
from primtrain.clip.model import Clip
from primtrain.clip.tuning.values import TuningValues


def choose_source(dataset: Dataset, files: ClipFiles, values: TuningValues) -> ImageSource:
    if values.towers == "text":
        return ImageSource.choose(dataset, files, values.features)
    names = [dataset.layer(values.features).name] if values.features else dataset.layers
    for name in names:
        if ImageSource(dataset, name).has_pictures:
            return ImageSource.choose(dataset, files, name)
    raise PrimError(
        f"`towers='both'` needs pictures, and {dataset.root} has none"
        + (f" in the layer {values.features!r}." if values.features else ".")
        + " Add them with `primprep add images`."
    )


def digest_images(source: ImageSource, split: str) -> str:
    if not source.layer:
        rows = source.dataset.items(split, ["media_id", "features_xxh3"]).to_pylist()
        return digest({row["media_id"]: row["features_xxh3"] for row in rows})
    rows = source.dataset.layer(source.layer).table(split).to_pylist()
    return digest({row["media_id"]: [each["xxh3"] for each in row["members"]] for row in rows})


class FrozenImages:
    """Each split is embedded once."""

    def __init__(self, source: ImageSource, clip: Clip) -> None:
        self.embedded = cache(partial(source.embed, clip))

    def prepare_training(self) -> None:
        """Call it before any worker starts, as a forked process cannot use the GPU."""
        self.embedded("train")

    def for_training(self, media_ids: Sequence[str]) -> Tensor:
        return self.embedded("train").by_id(media_ids)


class TunedImages:
    """A split is embedded anew each time, since the tower has changed."""

    def __init__(self, source: ImageSource, clip: Clip) -> None:
        assert source.layer
        self._source, self._clip = source, clip
        self._layer = source.dataset.layer(source.layer)

    def embedded(self, split: str) -> ImageRows:
        return self._source.embed(self._clip, split)

    def prepare_training(self) -> None:
        self._index = {row["media_id"]: row for row in self._layer.table("train").to_pylist()}

    def for_training(self, media_ids: Sequence[str]) -> Tensor:
        samples = self._layer.read_rows([self._index[each] for each in media_ids])
        return torch.stack([self._clip.loaded.preprocess(each["image"]) for each in samples])
