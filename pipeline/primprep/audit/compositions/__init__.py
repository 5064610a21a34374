"""The checks of a composition dataset: held-out pairs, novelty labels, episodes and coverage."""

from collections.abc import Iterator

from primprep.audit.compositions.closeness import check_close_words
from primprep.audit.compositions.coverage import check_pair_coverage
from primprep.audit.compositions.episodes import check_episodes
from primprep.audit.compositions.held_out_pairs import HeldOutPairs
from primprep.audit.compositions.labels import check_labels
from primprep.audit.compositions.leaks import check_leaks, check_validation_pairs
from primprep.audit.contents import Contents
from primprep.audit.findings import Finding
from primprep.audit.task_checks import TaskChecks
from primprep.language import find_parser
from primprep.settings import AuditSettings
from primschema.tables import PAIR_FIELDS


def _run(contents: Contents, settings: AuditSettings) -> Iterator[Finding]:
    # The other parsers may need a download, so they run only when they are asked for.
    built_with = contents.manifest.models.get("parser")
    spec = settings.parser or ("builtin" if built_with and built_with.name == "builtin" else None)
    held_out = HeldOutPairs.of(contents.dataset)
    yield from check_leaks(contents, held_out, find_parser(spec) if spec else None)
    for_val = HeldOutPairs.of(contents.dataset, for_val=True)
    if for_val.pairs:
        yield check_validation_pairs(contents, held_out, for_val)
    yield from check_close_words(contents, held_out, for_val)
    yield check_labels(contents, held_out, for_val)
    yield check_episodes(contents, held_out)
    yield from check_pair_coverage(contents, held_out)


COMPOSITION_CHECKS = TaskChecks(
    _run,
    columns=["text_id", *(field.name for field in PAIR_FIELDS), "novelty", "heldout_pairs"],
    takes_parser=True,
)
