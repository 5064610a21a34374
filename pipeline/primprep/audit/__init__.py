"""Recheck a dataset from what it stores, and not from what its manifest or labels claim."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from primprep.audit.contents import Contents
from primprep.audit.coverage import check_pair_coverage, check_split_coverage
from primprep.audit.effects import check_low_sets, check_test_effects
from primprep.audit.episodes import check_episodes
from primprep.audit.findings import Audit, Finding
from primprep.audit.heldout import check_heldout
from primprep.audit.labels import check_labels
from primprep.audit.media_files import find_media_files
from primprep.audit.models import check_models
from primprep.audit.overlap import check_shared_media, check_twins
from primprep.audit.recorded import Recorded
from primprep.engine.backend import Backend
from primprep.language import find_parser
from primprep.language.tokens import Parser
from primprep.settings import AuditSettings
from primschema import Dataset, Manifest, PrimError


class Audited(NamedTuple):
    contents: Contents
    files: dict[str, Path]
    """The images or videos that were found, by media id."""
    audit: Audit


def audit_dataset(dataset: Dataset, settings: AuditSettings) -> Audited:
    parser = _choose_parser(dataset.manifest, settings.parser)
    contents = Contents(dataset)
    files = find_media_files(contents, settings)
    return Audited(contents, files, Audit(list(_findings(contents, parser, files))))


def _choose_parser(manifest: Manifest, spec: str | None) -> Backend[Parser] | None:
    """The one asked for; else the build's, if it needs no download."""
    if spec and manifest.task != "compositions":
        raise PrimError(f"--parser finds held-out pairs, and a {manifest.task} dataset has none.")
    built_with = manifest.models.get("parser")
    if spec or (built_with and built_with.name == "builtin"):
        return find_parser(spec or "builtin")
    return None


def _findings(
    contents: Contents, parser: Backend[Parser] | None, files: Mapping[str, Path]
) -> Iterator[Finding]:
    task = contents.manifest.task
    yield check_shared_media(contents)
    yield check_twins(contents, files)
    if task == "compositions":
        recorded = Recorded.of(contents.dataset)
        yield from check_heldout(contents, recorded, parser)
        yield check_labels(contents, recorded)
        yield check_episodes(contents, recorded)
        yield from check_pair_coverage(contents, recorded)
    else:
        if task == "tvg":
            yield check_test_effects(contents)
        yield check_low_sets(contents)
        yield from check_split_coverage(contents)
    yield check_models(contents.manifest)
