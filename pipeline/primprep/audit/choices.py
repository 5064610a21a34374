"""Checks of a benchmark of choices: its size, and whether it can be solved without the images."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from primprep.audit.contents import Contents
from primprep.audit.coverage import check_split_coverage
from primprep.audit.findings import Check, Finding
from primprep.audit.task_checks import TaskChecks
from primprep.settings import AuditSettings
from primschema.choices import credits_without_images, read_choices

BLIND = Check("blind_choices", "Choices that need no image")

_TOLERATED_GAP = 0.05
# With three baselines and several kinds, two would often be exceeded by chance.
_STANDARD_ERRORS = 3


def _run(contents: Contents, settings: AuditSettings) -> Iterator[Finding]:
    yield from check_split_coverage(contents)
    yield _check_blind_baselines(contents)


def _check_blind_baselines(contents: Contents) -> Finding:
    dataset = contents.dataset
    tables = {split: read_choices(dataset, split) for split in dataset.splits if split != "train"}
    if not tables:
        return BLIND.finding("unchecked", "The dataset has only training items.")
    accuracies: dict[str, dict[str, float]] = {}
    solved = []
    items = pa.concat_tables(tables.values())
    credits = credits_without_images(dataset, items)
    chances = 1 / pc.list_value_length(items["choices"]).to_numpy()
    names = np.array(
        [
            f"{split}/{kind}" if kind else split
            for split, table in tables.items()
            for kind in table["kind"].to_pylist()
        ],
        object,
    )
    for name in sorted(set(names)):
        inside = names == name
        chance, count = float(chances[inside].mean()), int(inside.sum())
        own = {baseline: float(each[inside].mean()) for baseline, each in credits.items()}
        accuracies[name] = own | {"chance": chance, "items": count}
        best = max(own, key=lambda baseline: abs(own[baseline] - chance))
        noise = _STANDARD_ERRORS * np.sqrt(chance * (1 - chance) / count)
        if abs(own[best] - chance) > max(_TOLERATED_GAP, noise):
            solved.append(
                f"{name}: {best} gets {own[best]:.1%} of {count:,}, and chance {chance:.1%}"
            )
    message = (
        f"A baseline that sees no image is clearly away from chance on {len(solved):,} of "
        f"{len(accuracies):,} kinds."
    )
    return BLIND.finding("warn" if solved else "pass", message, solved, accuracies=accuracies)


CHOICE_CHECKS = TaskChecks(_run)
