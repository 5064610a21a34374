"""Group runs that differ only in their seed, and label the groups by the settings that differ."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from primschema import PrimError
from primschema._shared.console import warn
from primtrain.objectives import Hyperparameters
from primtrain.runs.folder import RECORD, RunFolder
from primtrain.runs.record import RunRecord
from primtrain.tasks import find_task

_LEADING = ("model", "profile", "method")
"""These choose the defaults of other settings."""
_DIGEST_LENGTH = 6


class Entry(NamedTuple):
    """A row of a comparison."""

    paths: list[Path]
    name: str
    """From the names of its folders."""
    label: str
    """From its settings."""

    @classmethod
    def of(cls, paths: list[Path], label: str) -> Self:
        return cls(paths, _common_name([path.name for path in paths]), label)


def group_by_seed(paths: Sequence[Path]) -> list[Entry]:
    records = {p: RunFolder(p).read_record() for p in paths if RunFolder(p).has(RECORD)}
    replicates: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        replicates[records[path].replicate_key() if path in records else str(path)].append(path)
    members = [group for runs in replicates.values() for group in _divide(runs, records)]
    members.sort(key=lambda group: paths.index(group[0]))

    names = _names(members)
    found = _labels({group[0]: records[group[0]] for group in members if group[0] in records})
    labels = [found.get(group[0]) or name for group, name in zip(members, names, strict=True)]
    return [
        Entry(group, name, f"{label} ({name})" if labels.count(label) > 1 else label)
        for group, name, label in zip(members, names, labels, strict=True)
    ]


def _divide(runs: list[Path], records: dict[Path, RunRecord]) -> list[list[Path]]:
    """Divide runs of one experiment where a seed is repeated, as that is not a replicate."""
    if not runs[1:]:
        return [runs]
    if len({records[path].settings.get("seed") for path in runs}) == len(runs):
        # An edit need not have changed what the code does, so this is for the user to judge.
        if len({records[path].code for path in runs} - {None}) > 1:
            warn(f"{runs[0]} is averaged with seeds for which your model or task had other code.")
        return [runs]
    groups: dict[object, dict[object, Path]] = defaultdict(dict)
    for path in runs:
        code, seed = records[path].code, records[path].settings.get("seed")
        groups[path if seed in groups[code] else code][seed] = path
    return [list(group.values()) for group in groups.values()]


def _names(members: list[list[Path]]) -> list[str]:
    ways: list[Callable[[Path], str]] = [lambda path: path.resolve().name, str]
    for name_of in ways:
        names = [_common_name([name_of(path) for path in group]) for group in members]
        if len(set(names)) == len(names):
            return names
    return [" ".join(map(str, group)) for group in members]


def _common_name(names: list[str]) -> str:
    """Name several seeds as the first one is, without its trailing number."""
    return (names[1:] and re.sub(r"[-_./]?(seed)?[-_]?\d+$", "", names[0])) or names[0]


def _labels(records: dict[Path, RunRecord]) -> dict[Path, str]:
    """Name what differs, apart from what follows from another difference."""
    facts = {path: _facts(record) for path, record in records.items()}
    defaults = {path: _defaults(record) for path, record in records.items()}
    shown: list[str] = []
    for name in dict.fromkeys([*_LEADING, *(name for own in facts.values() for name in own)]):
        values = {path: own[name] for path, own in facts.items() if name in own}
        # A run records only the settings that its model and method use.
        kinds = {_kind(records[path]) for path in values}
        peers = [own.get(name) for path, own in facts.items() if _kind(records[path]) in kinds]
        is_default = all(defaults[path].get(name) == value for path, value in values.items())
        if len({repr(each and each[0]) for each in peers}) > 1 and not is_default:
            shown.append(name)
    return {
        path: ", ".join(f"{name}={own[name][1]}" for name in shown if name in own)
        for path, own in facts.items()
    }


class _Fact(NamedTuple):
    value: object
    text: str


def _facts(record: RunRecord) -> dict[str, _Fact]:
    facts = {
        name: _fact(value)
        for name, value in (record.settings | {"code": record.code}).items()
        if name != "seed" and value is not None
    }
    if origin := record.init:
        facts["init"] = _Fact(origin.experiment or origin.weights_sha256, Path(origin.run).name)
    facts["dataset"] = _Fact(record.dataset, Path(record.dataset).name)
    return facts


def _fact(value: object) -> _Fact:
    if isinstance(value, str) and re.fullmatch("[0-9a-f]{32,}", value):
        return _Fact(value, value[:_DIGEST_LENGTH])
    return _Fact(value, f"{value:g}" if isinstance(value, float) else str(value))


def _kind(record: RunRecord) -> tuple[object, ...]:
    return record.settings.get("model"), record.settings.get("method")


def _defaults(record: RunRecord) -> dict[str, _Fact]:
    """What a built-in model chooses by itself. A user's model is not imported for this."""
    with suppress(PrimError):
        task = find_task(record.task)
        if preset := task.models.get(record.model.name):
            values = {name: field.default for name, field in Hyperparameters.model_fields.items()}
            values |= task.method(str(record.settings["method"])).defaults
            values |= preset.values(str(record.settings.get("profile")))
            return {name: _fact(value) for name, value in values.items()}
    return {}
