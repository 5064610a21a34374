"""The settings of the commands that look at a dataset, the machine or the cache."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field, model_validator

from primschema._shared.settings import ReportSettings


class AuditSettings(ReportSettings):
    positional: ClassVar[tuple[str, ...]] = ("dataset",)

    dataset: str
    """The dataset's folder or URL."""
    parser: str | None = None
    """Parse the training captions again with builtin, stanza[:DIR] or spacy[:MODEL] [default:
    builtin, if the build used it]."""
    source: Path | None = None
    """The corpus that the dataset was built from, for its images or videos."""
    images: Path | None = None
    """The images' folder, if it is not in the source. Without --source, files go by their names."""
    videos: Path | None = None
    """The same for videos."""
    cache: Path | None = None
    """Where to look for the generated sample [default: $PRIMPREP_CACHE, or ~/.cache/primprep]."""


class PageSettings(AuditSettings):
    out: Path | None = None
    """The HTML file to write, outside the dataset [default: NAME-report.html]."""
    examples: int = Field(default=8, ge=0, le=48)
    """How many items to show."""


class CacheSettings(ReportSettings):
    cache: Path | None = None
    """The cache's folder [default: $PRIMPREP_CACHE, or ~/.cache/primprep]."""
    stage: str | None = None
    """Only this stage's entries."""
    prune: bool = False
    """Delete entries: all of them, or those that --stage and --older-than choose."""
    older_than: float | None = Field(default=None, ge=0)
    """With --prune: only what no build has used for this many days."""
    dry_run: bool = False
    """With --prune: say what would be deleted, and delete nothing."""

    @model_validator(mode="after")
    def _about_pruning(self) -> Self:
        if not self.prune and (self.older_than is not None or self.dry_run):
            raise ValueError("--older-than and --dry-run go with --prune")
        return self
