"""The settings for looking at a dataset or at the cache."""

from pydantic import Field

from primschema._shared.settings import DatasetSetting, OptionalPath, Settings, default


class VerifySettings(Settings):
    dataset: DatasetSetting = Field(kw_only=False)
    """The dataset's folder or URL."""


class AuditSettings(VerifySettings):
    parser: str | None = None
    """Parse the training captions again, with builtin, stanza[:DIR] or spacy[:MODEL]. [default:
    builtin, if the build used it]"""
    source: OptionalPath = default(None)
    """The corpus that the dataset was built from, where its images or videos are found."""
    images: OptionalPath = default(None)
    """The folder of the images, if it is not in the source. Without `source=`, an image is found
    by its file name."""
    videos: OptionalPath = default(None)
    """The folder of the videos, used in the same way."""
    cache: OptionalPath = default(None)
    """Where to look for the generated sample. [default: $PRIMPREP_CACHE, or ~/.cache/primprep]"""


class PageSettings(AuditSettings):
    out: OptionalPath = default(None)
    """The HTML file to write, outside the dataset. [default: NAME-report.html]"""
    examples: int = Field(default=8, ge=0, le=48)
    """How many items to show."""


class CacheSettings(Settings):
    cache: OptionalPath = default(None)
    """The cache's folder. [default: $PRIMPREP_CACHE, or ~/.cache/primprep]"""
    stage: str | None = None
    """Only this stage's entries."""


class PruneSettings(CacheSettings):
    older_than: float | None = Field(default=None, ge=0)
    """Prune only what no build has used for this many days."""
    dry_run: bool = False
    """Say what would be pruned, and delete nothing."""
