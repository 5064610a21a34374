"""Settings, declared once. Each field is a keyword of the API, a flag and a TOML key."""

import os
import re
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)

from primschema._shared.spelling import SETTING_NAMES
from primschema._shared.suggestions import suggestion
from primschema.errors import SettingFault, SettingsError

Given = TypeVar("Given")
Held = TypeVar("Held")

if TYPE_CHECKING:
    from primschema.reader import Dataset

    class Converted(Generic[Given, Held]):
        """Tells a type checker that a keyword takes `Given`, while the field holds `Held`."""

        def __get__(self, settings: object, owner: object) -> Held: ...

        def __set__(self, settings: object, value: Given) -> None: ...

    PathSetting = Converted[str | os.PathLike[str], Path]
    OptionalPath = Converted[str | os.PathLike[str] | None, Path | None]
    FileOrName = Converted[str | int | os.PathLike[str], str]
    OptionalFileOrName = Converted[str | os.PathLike[str] | None, str | None]
    DatasetSetting = Converted[Dataset | str | os.PathLike[str], str]
    OptionalDataset = Converted[Dataset | str | os.PathLike[str] | None, str | None]
else:

    def _location(dataset: object) -> object:
        location = getattr(dataset, "location", dataset)
        return os.fspath(location) if isinstance(location, os.PathLike) else location

    def _expand_home(path: str) -> str:
        """No shell does it for a path that comes from a TOML file or from Python."""
        # Path's method would spoil a URL, and raise for a name such as ~notes.txt.
        return os.path.expanduser(re.sub(r"^\$(HOME|\{HOME\})/", "~/", path))  # noqa: PTH111

    PathSetting = Annotated[Path, AfterValidator(lambda path: Path(_expand_home(str(path))))]
    OptionalPath = PathSetting | None
    FileOrName = DatasetSetting = Annotated[
        str, BeforeValidator(_location), AfterValidator(_expand_home)
    ]
    OptionalFileOrName = OptionalDataset = DatasetSetting | None

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 200


def default(value: object) -> Any:
    """The default of a converted field, which a type checker would otherwise refuse."""
    return value


class Settings(BaseModel):
    """A group of settings. It is complete and valid as soon as it is made.

    The string below a field is its help. A field with `kw_only=False` may be given by position.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    profiles: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """The defaults that each value of a `profile` field changes."""

    def __init__(self, /, *values: Any, **keywords: Any) -> None:
        names = self.positional_names()
        if len(values) > len(names):
            raise TypeError(f"At most {len(names)} settings go by position. Use keywords.")
        try:
            super().__init__(**dict(zip(names, values, strict=False)), **keywords)
        except ValidationError as error:
            raise SettingsError([self._fault(detail) for detail in error.errors()]) from None

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        SETTING_NAMES.update(cls.model_fields)

    @classmethod
    def positional_names(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if field.kw_only is False]

    @classmethod
    def implied_by(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The defaults that follow from the given values. A given value always wins."""
        return dict(cls.profiles.get(str(given.get("profile")), {}))

    @model_validator(mode="before")
    @classmethod
    def _add_implied(cls, given: dict[str, Any]) -> dict[str, Any]:
        # Where the default is None, passing None is the same as passing nothing.
        optional = {name for name, field in cls.model_fields.items() if field.default is None}
        given = {k: v for k, v in given.items() if v is not None or k not in optional}
        return cls.implied_by(given) | given

    @classmethod
    def _fault(cls, detail: Mapping[str, Any]) -> SettingFault:
        message = str(detail["msg"]).removeprefix("Value error, ")
        if not detail["loc"]:
            return SettingFault(None, message)
        name = str(detail["loc"][0])
        if detail["type"] == "missing":
            return SettingFault(name, "is required")
        if detail["type"] == "extra_forbidden":
            nearest = suggestion(name, cls.model_fields)
            return SettingFault(name, f"is an unknown key{nearest and '.'}{nearest}")
        return SettingFault(name, f"is {_BRIEF.repr(detail['input'])}: {message}")
