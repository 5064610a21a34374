"""CLIP and SigLIP models, from open_clip or transformers, as feature models and as scorers.

Chosen as clip, clip:MODEL:TAG, clip:hf-hub:REPO or clip:local-dir:DIR.
"""

from dataclasses import dataclass
from functools import partial

from primprep.engine.backend import library_versions
from primprep.precision import settle_precision
from primprep.vision.regions import DualEncoder, EmbedderBackend
from primschema._shared.pretrained.clip import find_clip_files, load_clip
from primschema._shared.pretrained.clip.files import ClipFiles
from primschema._shared.pretrained.hub import HubError
from primschema.manifest import ModelRecord

# Part of the record, and so of the cache key. Raise it when decoding, cropping or trimming change.
PREPROCESSING_VERSION = 3


@dataclass(frozen=True)
class ClipBackend(EmbedderBackend[DualEncoder]):
    width: int = 0
    """The width of its embeddings."""


def find_clip(argument: str, precision: str) -> ClipBackend:
    """Find or fetch the model that follows `clip:`, and digest its files, without loading it."""
    try:
        files = find_clip_files(argument)
    except HubError as error:
        raise HubError(
            f"{error} Run `primprep models fetch` on a machine with a network, or name a "
            "model's folder as clip:local-dir:DIR."
        ) from error
    precision = settle_precision(precision, files.weights.sha256)
    record = ModelRecord(
        name=f"clip:{files.name}",
        weights_sha256=files.weights.sha256,
        options={**files.options, "preprocessing_version": PREPROCESSING_VERSION},
        libraries=library_versions(*files.libraries, "pillow", "torch", "torchvision"),
        precision=precision,
    )
    return ClipBackend(record, partial(_load, files, precision), uses_gpu=True, width=files.width)


def _load(files: ClipFiles, precision: str, device: str) -> DualEncoder:
    from primprep.vision.clip.encoder import ClipEncoder

    clip = load_clip(files)
    if files.layout == "open_clip":
        from primprep.vision.clip.shortcuts import take_shortcuts

        take_shortcuts(clip.model)
    return ClipEncoder(clip, device, precision)
