"""CLIP and SigLIP models, from open_clip or transformers, as feature models and as scorers.

Chosen as clip, clip:MODEL:TAG, clip:hf-hub:REPO or clip:local-dir:DIR.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from primprep.engine.backend import library_versions
from primprep.precision import settle_precision
from primprep.vision.clip import open_clip_files, transformers_files
from primprep.vision.clip.files import ClipFiles, Place, locate, not_found
from primprep.vision.regions import DualEncoder, EmbedderBackend
from primprep.vision.weights.hub import HubError
from primschema._shared.suggestions import suggestion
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
        files = _find_files(argument)
    except HubError as error:
        raise HubError(
            f"{error} Run `primprep models fetch` on a machine with a network, or name a "
            "model's folder as clip:local-dir:DIR."
        ) from error
    precision = settle_precision(precision, files.weights.sha256)
    record = ModelRecord(
        name=f"clip:{files.name}",
        weights_sha256=files.weights.sha256,
        options={
            **files.config,
            "text_files": {name: file.sha256 for name, file in files.others.items()},
            "preprocessing_version": PREPROCESSING_VERSION,
        },
        libraries=library_versions(*files.libraries, "pillow", "torch", "torchvision"),
        precision=precision,
    )
    return ClipBackend(record, partial(_load, files, precision), uses_gpu=True, width=files.width)


def _find_files(argument: str) -> ClipFiles:
    scheme, _, rest = argument.partition(":")
    if rest and scheme == "local-dir":
        return _find_in(Path(rest).expanduser(), scheme)
    if not (rest and scheme == "hf-hub"):
        return open_clip_files.find_published(argument)
    try:
        return _find_in(rest, argument)
    except HubError as error:
        known = {*open_clip_files.published_repositories(), *transformers_files.REPOSITORIES}
        hint = "" if rest in known else suggestion(rest, sorted(known), "clip:hf-hub:")
        raise HubError(f"{error}{hint}") from error


def _find_in(place: Place, name: str) -> ClipFiles:
    if locate(place, open_clip_files.CONFIG_FILE):
        return open_clip_files.find_in(place, name)
    if locate(place, transformers_files.CONFIG_FILE):
        return transformers_files.find_in(place, name)
    raise not_found(
        f"{open_clip_files.CONFIG_FILE} (open_clip's layout) or "
        f"{transformers_files.CONFIG_FILE} (that of transformers)",
        place,
    )


def _load(files: ClipFiles, precision: str, device: str) -> DualEncoder:
    from primprep.vision.clip.encoder import ClipEncoder

    if files.layout == "transformers":
        from primprep.vision.clip.transformers_model import load_model
    else:
        from primprep.vision.clip.open_clip_model import load_model

    return ClipEncoder(load_model(files), device, precision)
