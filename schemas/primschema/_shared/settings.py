"""Typed settings, declared once and filled from a profile, a TOML file and flags, in that order."""

import argparse
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from primschema.errors import PrimError


class Settings(BaseModel):
    """Each field is a flag and a TOML key, and the string below it is its help."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    positional: ClassVar[tuple[str, ...]] = ()
    """The fields that are arguments, not flags."""
    profiles: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """The defaults that each value of a `profile` field changes."""

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser) -> None:
        for name, field in cls._fields().items():
            description = (field.description or "").replace("%", "%%")
            has_default = not (field.is_required() or "[default:" in description)
            if has_default and field.default is not None and field.default is not False:
                description += f" [default: {field.default}]"
            options: dict[str, Any] = {"help": description, "default": argparse.SUPPRESS}
            if get_origin(field.annotation) is Literal:
                options["choices"] = [str(choice) for choice in get_args(field.annotation)]
            if name in cls.positional and get_origin(field.annotation) is list:
                options["nargs"] = "+" if field.is_required() else "*"
            if field.annotation is bool:
                options["action"] = argparse.BooleanOptionalAction
            parser.add_argument(name if name in cls.positional else _flag(name), **options)
        parser.add_argument(
            "--config", type=Path, metavar="FILE", help="A TOML file of these settings; flags win."
        )

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> Self:
        flags = {name: value for name, value in vars(arguments).items() if name in cls._fields()}
        given = (_read_toml(arguments.config) if arguments.config else {}) | flags
        try:
            return cls.resolve(**given)
        except ValidationError as error:
            faults = [_explain(fault, flags, arguments.config) for fault in error.errors()]
            raise PrimError("; ".join(faults) + ". See --help for the settings.") from None

    @classmethod
    def resolve(cls, **given: Any) -> Self:
        """The given values, over those of their profile, over the defaults."""
        return cls(**{**cls.profiles.get(str(given.get("profile")), {}), **given})

    @classmethod
    def _fields(cls) -> dict[str, FieldInfo]:
        return {field.alias or name: field for name, field in cls.model_fields.items()}


class ReportSettings(Settings):
    as_json: bool = Field(default=False, alias="json")
    """Print the result as JSON."""


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _explain(fault: Mapping[str, Any], flags: Mapping[str, Any], config: Path | None) -> str:
    message = str(fault["msg"]).removeprefix("Value error, ")
    if not fault["loc"]:
        return message
    name = str(fault["loc"][0])
    if fault["type"] == "missing":
        return f"{_flag(name)} is required"
    if fault["type"] == "extra_forbidden":
        return f"{config} has the unknown key {name!r}"
    origin = _flag(name) if name in flags or config is None else f"{name} in {config}"
    return f"{origin} is {fault['input']!r}: {message}"


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise PrimError(f"{path} is not valid TOML: {error}") from None
    return {key.replace("-", "_"): value for key, value in table.items()}
