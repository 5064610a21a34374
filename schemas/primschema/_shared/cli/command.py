"""A subcommand: it calls one function of the API, and shows the result."""

import inspect
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from primschema._shared.keywords import settings_of
from primschema._shared.settings import Settings
from primschema._shared.spelling import flag
from primschema.errors import PrimError, SettingsError


@dataclass(frozen=True)
class Command:
    name: str
    function: Callable[..., Any]
    """Made with `keywords_of`. Its keywords become flags, and its docstring begins the help."""
    show: Callable[[Any, Any], None]
    """Prints the function's result. It gets the result and the settings."""
    as_json: Callable[[Any, Any], None] | None = None
    """Takes the place of `show` with --json. Without it, there is no such flag."""
    examples: Sequence[str] = ()
    """Whole command lines, for the help."""
    arguments: Sequence[str] = ()
    """The settings that are given by position, and not as flags."""
    panel: str | None = None
    """The heading that lists it in the program's help."""

    @property
    def settings(self) -> type[Settings]:
        return settings_of(self.function)

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").partition("\n\n")[0].split())


@dataclass(frozen=True)
class Call:
    """A command, with what the command line gave it."""

    command: Command
    flags: Mapping[str, Any] = field(default_factory=dict)
    config: Path | None = None

    def settings(self) -> tuple[Settings, bool]:
        """The flags over the TOML file's keys, and whether JSON was asked for."""
        given = (_read_toml(self.config) if self.config else {}) | dict(self.flags)
        wants_json = given.pop("json", False) if self.command.as_json else False
        if not isinstance(wants_json, bool):
            raise PrimError(f"json in {self.config} is {wants_json!r}: write true or false.")
        try:
            return self.command.settings(**given), wants_json
        except SettingsError as error:
            faults = error.describe(lambda name: self._origin(name, given))
            raise PrimError(f"{faults} See --help for the settings.") from None

    def run(self) -> None:
        settings, wants_json = self.settings()
        result = inspect.unwrap(self.command.function)(settings)
        show = self.command.as_json if wants_json else self.command.show
        assert show
        show(result, settings)

    def _origin(self, name: str, given: Mapping[str, Any]) -> str:
        from_file = name in given and name not in self.flags
        return f"{name} in {self.config}" if from_file else flag(name)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise PrimError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise PrimError(f"{path} is nested too deeply: settings are plain keys.") from None
    return {key.replace("-", "_"): value for key, value in table.items()}
