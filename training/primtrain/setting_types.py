"""The types of settings that take several forms, such as a list or a flag's text with commas."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from primschema._shared.settings import OptionalPath, PathSetting

if TYPE_CHECKING:
    from primschema._shared.settings import Converted

    _PathLike = str | os.PathLike[str]
    ResultPath = PathSetting
    OptionalResultPath = OptionalPath
    ResultPaths = Converted[Sequence[_PathLike], list[Path]]
    ModelName = Converted[str | type | None, str | None]
    Counts = Converted[Sequence[int] | str | None, tuple[int, ...] | None]
    Shares = Converted[Sequence[float] | str, tuple[float, ...]]
    Seeds = Converted[Sequence[int] | str | None, tuple[int, ...] | None]
    Names = Converted[Sequence[str] | str | None, list[str] | None]
    Splits = Names
    ModelSpecs = Converted[Sequence[str] | str, list[str]]
    Grid = Converted[Mapping[str, Any] | Sequence[str] | str | None, dict[str, list[Any]] | None]
else:

    def _path_of(given: object) -> object:
        """A `Run` or `Predictions` stands for its path."""
        return os.fspath(given) if isinstance(given, os.PathLike) else given

    def _reference_to(given: object) -> object:
        return f"{given.__module__}:{given.__qualname__}" if isinstance(given, type) else given

    def _split_at_commas(given: object) -> object:
        return given.split(",") if isinstance(given, str) else given

    def _as_list(given: object) -> object:
        return [given] if isinstance(given, str) else given

    def _split_models(given: object) -> object:
        """A comma may also be a part of a folder's name."""
        texts = _as_list(given)
        if not isinstance(texts, list | tuple):
            return given
        return [spec for text in texts for spec in re.split(r",\s*(?=clip\b)", str(text))]

    def _as_grid(given: object) -> object:
        """From a mapping, or from texts such as "method=baseline,effects"."""
        given = _as_list(given)
        if isinstance(given, Mapping):
            pairs = list(given.items())
        elif isinstance(given, list | tuple) and all("=" in str(text) for text in given):
            pairs = [str(text).split("=", 1) for text in given]
        else:
            raise ValueError("write a setting and its values, as in method=baseline,effects")
        grid = {}
        for name, values in pairs:
            if isinstance(values, str):
                values = [value.strip() for value in values.split(",")]
            listed = values if isinstance(values, Iterable) else [values]
            own = grid.setdefault(str(name).strip().lstrip("-").replace("-", "_"), [])
            own += [_path_of(_reference_to(value)) for value in listed]
        return grid

    Seeds = Annotated[
        Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] | None,
        BeforeValidator(_split_at_commas),
    ]
    Names = Annotated[list[str] | None, BeforeValidator(_as_list)]
    ModelSpecs = Annotated[list[str], BeforeValidator(_split_models), Field(min_length=1)]
    Splits = Annotated[tuple[str, ...] | None, BeforeValidator(_split_at_commas)]
    Grid = Annotated[dict[str, list[Any]] | None, BeforeValidator(_as_grid)]
    ResultPath = Annotated[PathSetting, BeforeValidator(_path_of)]
    OptionalResultPath = ResultPath | None
    ResultPaths = list[ResultPath]
    ModelName = Annotated[str | None, BeforeValidator(_reference_to)]
    Counts = Annotated[tuple[PositiveInt, ...] | None, BeforeValidator(_split_at_commas)]
    _Share = Annotated[float, Field(ge=0, le=1)]
    Shares = Annotated[tuple[_Share, ...], BeforeValidator(_split_at_commas)]
