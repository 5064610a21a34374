"""A model whose text tower alone was tuned can still use the original's image embeddings.

A note beside its weights says whose image tower it has.
"""

from pathlib import Path

from pydantic import BaseModel

from primschema._shared.pretrained.clip.files import ClipFiles
from primschema._shared.pretrained.files import read_config
from primschema.hashing import file_sha256
from primtrain.evaluation.result_files import write_json

_NOTE = "image_tower.json"


class _Note(BaseModel):
    weights_sha256: str
    """The weights that the note is about."""
    same_as: list[str]
    """The SHA-256 of each model from which they were tuned, with the image tower frozen."""


def record_image_tower(weights: Path, original: ClipFiles) -> None:
    note = _Note(weights_sha256=file_sha256(weights), same_as=same_image_tower(original))
    write_json(weights.with_name(_NOTE), note.model_dump())


def same_image_tower(files: ClipFiles) -> list[str]:
    """The SHA-256 of the model's weights, and of any others known to have its image tower."""
    own, path = files.weights.sha256, files.weights.path.with_name(_NOTE)
    note = read_config(path, _Note, "a tuned model") if path.is_file() else None
    return [own, *note.same_as] if note and note.weights_sha256 == own else [own]
