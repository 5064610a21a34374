"""export.json: what an export holds, and what it was made from. It records no paths or times."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from primschema.manifest import FileRecord

RECORD_NAME = "export.json"


class SplitCounts(BaseModel):
    """What became of one split's captions."""

    samples: int
    """The samples that were written: one for each caption, with its image."""
    images: int
    """The distinct images in them."""
    tars: int
    """The number of tars. A split with no sample has none."""
    missing_images: int
    """The images that the layer lacks."""
    missing_captions: int
    """Their captions, which were left out."""


class ExportRecord(BaseModel):
    to: str
    dataset: str
    shards_digest: str
    layer: str
    negatives: str | None = None
    credit: str
    splits: dict[str, SplitCounts]
    warnings: list[str]
    files: dict[str, FileRecord]


def files_of_export(folder: Path) -> set[str]:
    """The files of the export in a folder. There are none if it holds no readable export."""
    try:
        record = ExportRecord.model_validate_json((folder / RECORD_NAME).read_bytes())
    except (FileNotFoundError, ValidationError):
        return set()
    return {RECORD_NAME, *record.files}
