"""`--scorer clip[:MODEL:TAG | :hf-hub:REPO | :local-dir:DIR]`: any of open_clip's models."""

from functools import partial

from primprep.backend import Backend, library_versions
from primprep.scoring.clip_files import ClipFiles, find_files
from primprep.scoring.protocols import DualEncoder
from primprep.vision.regions import PRECISIONS
from primschema.errors import PrimError
from primschema.manifest import ModelRecord

# Part of the record, and so of the cache key. Raise it when decoding, cropping or trimming change.
PREPROCESSING_VERSION = 2


def find_clip(argument: str, precision: str) -> Backend[DualEncoder]:
    """Find or fetch the model that follows `clip:`, and digest its files, without loading it."""
    if precision not in PRECISIONS:
        raise PrimError(f"There is no precision {precision!r}. Choose {', '.join(PRECISIONS)}.")
    try:
        files = find_files(argument)
    except PrimError as error:
        raise PrimError(
            f"{error} For CLIP with no download, pass --scorer clip:local-dir:DIR, a folder with "
            "open_clip_config.json and open_clip_model.safetensors. --scorer labels (regions) and "
            "--scorer moment (frames) need no model."
        ) from error
    libraries = ["open-clip-torch", "pillow", "timm", "torch", "torchvision"]
    if files.text_files:
        libraries.append("transformers")
    record = ModelRecord(
        name=f"clip:{files.name}",
        weights_sha256=files.weights.sha256,
        options={
            **files.config.model_dump(mode="json"),
            "text_files": {name: file.sha256 for name, file in files.text_files.items()},
            "preprocessing_version": PREPROCESSING_VERSION,
        },
        libraries=library_versions(*libraries),
        precision=precision,
    )
    return Backend(record, partial(_load, files, precision), uses_gpu=True)


def _load(files: ClipFiles, precision: str, device: str) -> DualEncoder:
    from primprep.scoring.clip_encoder import ClipEncoder
    from primprep.scoring.clip_loading import load_clip

    return ClipEncoder(load_clip(files), device, precision)
