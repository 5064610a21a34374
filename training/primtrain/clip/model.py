"""Any CLIP-like model of open_clip or transformers, which embeds pictures and texts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from typing import Self

import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional

from primschema import PrimError
from primschema._shared.pretrained.clip import find_clip_files, load_clip
from primschema._shared.pretrained.clip.files import ClipFiles
from primschema._shared.pretrained.hub import HubError
from primschema.manifest import ModelRecord
from primtrain.clip import is_clip
from primtrain.clip.image_tower import same_image_tower

_BATCH_SIZE = 64


def find_files(spec: str) -> ClipFiles:
    """Find or download the files of `clip[:SPEC]`, without loading them."""
    if not is_clip(spec):
        raise PrimError(
            f"{spec!r} is not a CLIP model. Write clip, clip:MODEL:TAG, clip:hf-hub:REPOSITORY "
            "or clip:local-dir:DIR."
        )
    if not (find_spec("open_clip") and find_spec("transformers")):
        raise PrimError(
            "CLIP models need open_clip and transformers. Install the trainer with its extra "
            "`clip`: pip install './training[clip]'"
        )
    try:
        return find_clip_files(spec.partition(":")[2])
    except HubError as error:
        raise HubError(
            f"{error} Without a network, name a model's folder as clip:local-dir:DIR."
        ) from error


def made(files: ClipFiles, record: ModelRecord | None) -> bool:
    """Whether this model has the image tower that a dataset records, whatever its name."""
    return (
        record is not None
        and record.weights_sha256 in same_image_tower(files)
        and all(record.options.get(key) == value for key, value in files.options.items())
    )


class Clip:
    """Embeddings are float32 rows of unit length, on the CPU. `precision` is fp32 or bf16."""

    def __init__(
        self, files: ClipFiles, device: torch.device | str = "cpu", precision: str = "fp32"
    ) -> None:
        self.files, self.precision = files, precision
        self.device = torch.device(device)
        self.loaded = load_clip(files)
        self.module = self.loaded.model.eval().to(self.device)

    @classmethod
    def load(cls, spec: str, device: torch.device | str = "cpu", precision: str = "fp32") -> Self:
        return cls(find_files(spec), device, precision)

    def embed_images(self, pictures: Iterable[Image]) -> Tensor:
        """[pictures, width]. Only one batch of pictures is held at a time."""
        return self._embed(self.module.encode_image, self._pixel_batches(pictures))

    def embed_texts(
        self, texts: Sequence[str], advance: Callable[[int], object] = lambda count: None
    ) -> Tensor:
        """[texts, width]. Texts that have the same tokens get exactly the same row."""
        rows = torch.empty(len(texts), self.loaded.width)
        for indices, tokens in self.loaded.tokens_by_length(texts):
            distinct, places = tokens.unique(dim=0, return_inverse=True)
            batches = distinct.split(_BATCH_SIZE)
            rows[indices] = self._embed(self.module.encode_text, batches)[places]
            advance(len(indices))
        return rows

    def _pixel_batches(self, pictures: Iterable[Image]) -> Iterator[Tensor]:
        pixels = map(self.loaded.preprocess, pictures)
        while batch := list(islice(pixels, _BATCH_SIZE)):
            yield torch.stack(batch)

    @torch.no_grad()
    def _embed(self, tower: Callable[[Tensor], Tensor], batches: Iterable[Tensor]) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, self.precision == "bf16"):
            parts = [
                tower(batch.to(self.device)).to("cpu", torch.float32, copy=True)
                for batch in batches
            ]
        rows = torch.cat([torch.empty(0, self.loaded.width), *parts])
        if not rows.isfinite().all():
            raise PrimError(f"clip:{self.files.name} gives embeddings that are not finite.")
        return functional.normalize(rows, dim=1)
