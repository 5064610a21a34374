"""Check a dataset for leaks, using the data that it stores and not the manifest's word for it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from primprep.audit.contents import Contents
from primprep.audit.findings import Audit, Finding
from primprep.audit.layers import check_layers
from primprep.audit.media_files import find_media_files
from primprep.audit.models import check_models
from primprep.audit.negatives import check_negatives
from primprep.audit.overlap import check_duplicates, check_shared_media
from primprep.audit.task_checks import TaskChecks
from primprep.settings import AuditSettings
from primprep.tasks import TASKS
from primschema import Dataset, PrimError


@dataclass(frozen=True, repr=False)
class Inspection:
    """A dataset's audit, with what was read for it.

    Attributes:
        contents: The dataset's indexes.
        files: The images or videos that were found, by media id.
        audit: The findings.
    """

    contents: Contents
    files: dict[str, Path]
    audit: Audit

    def __repr__(self) -> str:
        return f"{self.contents.dataset!r}\n{self.audit!r}"


def audit_dataset(dataset: Dataset, settings: AuditSettings) -> Inspection:
    """Run the checks that every dataset gets, and those of its task."""
    name = dataset.manifest.task
    checks = (TASKS[name].checks if name in TASKS else None) or TaskChecks()
    if settings.parser and not checks.takes_parser:
        raise PrimError(f"`parser=` looks for held-out pairs, and a {name} dataset has none.")
    contents = Contents(dataset, checks.columns)
    files = find_media_files(
        dataset, settings.source, settings.images, settings.videos, settings.cache
    )
    return Inspection(contents, files, Audit(list(_findings(contents, files, checks, settings))))


def _findings(
    contents: Contents, files: Mapping[str, Path], checks: TaskChecks, settings: AuditSettings
) -> Iterator[Finding]:
    yield check_shared_media(contents)
    yield check_duplicates(contents, files)
    yield from checks.run(contents, settings)
    if contents.manifest.layers:
        yield check_layers(contents.dataset)
        yield from check_negatives(contents.dataset, settings.parser)
    yield check_models(contents.dataset)
