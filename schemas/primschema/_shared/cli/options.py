"""Turn a command's settings into the parameters that typer makes flags of."""

from collections.abc import Mapping, Sequence
from inspect import Parameter
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from primschema._shared.cli.command import Command
from primschema._shared.spelling import as_flags, flag

Panels = Mapping[str, Sequence[str]]
"""The settings that the help lists under each heading, in order."""

_PYTHON_ONLY = {"client"}
_METAVARS: dict[object, str] = {int: "N", float: "X", Path: "PATH", Literal: "CHOICE"}


def parameters(command: Command, panels: Panels) -> list[Parameter]:
    """Each defaults to None, so that the settings can tell a given value from a default."""
    fields = command.settings.model_fields
    panel_of = {name: heading for heading, names in panels.items() for name in names}
    flags = [name for name in {**panel_of, **fields} if name in fields.keys() - _PYTHON_ONLY]
    made = [_argument(name, fields[name]) for name in command.arguments]
    made += [
        _option(name, fields[name], panel_of.get(name))
        for name in flags
        if name not in command.arguments
    ]
    if command.as_json:
        made.append(
            _option("json", FieldInfo(annotation=bool, description="Print the result as JSON."))
        )
    about_config = (
        "A TOML file of these settings. Flags override it, and --no-X turns a switch off."
    )
    return [*made, _option("config", FieldInfo(annotation=Path, description=about_config))]


def plain(text: str) -> str:
    """Help text on one line, with flags for keywords and nothing that rich takes for markup."""
    return as_flags(" ".join(text.split())).replace("[", r"\[")


def _argument(name: str, field: FieldInfo) -> Parameter:
    value = ... if field.is_required() else None
    info = typer.Argument(value, metavar=name.upper(), help=_help(field), show_default=False)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=info, annotation=_parsed_as(field))


def _option(name: str, field: FieldInfo, panel: str | None = None) -> Parameter:
    parsed_as = _parsed_as(field)
    kinds = (get_origin(kind) or kind for kind in _kinds(field))
    metavar = next((_METAVARS[kind] for kind in kinds if kind in _METAVARS), "TEXT")
    info = typer.Option(
        None,
        f"{flag(name)}/{flag(f'no_{name}')}" if parsed_as is bool else flag(name),
        help=_help(field),
        show_default=False,
        metavar=" " if parsed_as is bool else metavar,
        readable=False,
        rich_help_panel=panel,
    )
    return Parameter(name, Parameter.KEYWORD_ONLY, default=info, annotation=parsed_as)


def _help(field: FieldInfo) -> str:
    """A field's description, with its choices and its default."""
    text, parsed_as = field.description or "", _parsed_as(field)
    if get_origin(parsed_as) is Literal:
        text += f" [choices: {', '.join(map(str, get_args(parsed_as)))}]"
    no_default = field.is_required() or field.default is False or field.default in (None, (), [])
    if not no_default and "[default:" not in text:
        text += f" [default: {field.default}]"
    return plain(text)


def _parsed_as(field: FieldInfo) -> Any:
    """typer checks switches and choices. The rest stays text, for the settings to convert."""
    for kind in _kinds(field):
        if kind is bool or kind is Path or get_origin(kind) is Literal:
            return kind
        if get_origin(kind) is list:
            return list[str]
    return str


def _kinds(field: FieldInfo) -> list[Any]:
    """The field's type, and then the types inside it, such as a union's members."""
    kinds: list[Any] = [field.annotation]
    for kind in kinds:
        if get_origin(kind) not in (Literal, list, tuple):
            kinds.extend(get_args(kind))
    return kinds
