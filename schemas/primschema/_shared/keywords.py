"""Give an API function the fields of a Settings class as its typed, documented keywords."""

import inspect
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from primschema._shared.settings import Settings

Keywords = ParamSpec("Keywords")
Made = TypeVar("Made", bound=Settings)
Result = TypeVar("Result")


def keywords_of(
    settings: Callable[Keywords, Made],
) -> Callable[[Callable[[Made], Result]], Callable[Keywords, Result]]:
    """Decorate a function of one settings object, so that callers pass the fields instead.

    Type checkers, editors and `help()` all see the fields. The commands make their flags from
    the same class, so the two cannot drift apart.
    """
    model: Any = settings

    def decorate(function: Callable[[Made], Result]) -> Callable[Keywords, Result]:
        @wraps(function)
        def call(*values: Keywords.args, **keywords: Keywords.kwargs) -> Result:
            return function(settings(*values, **keywords))

        signature = inspect.signature(function).replace(parameters=_parameters(model))
        vars(call).update(settings=model, __signature__=signature)
        call.__doc__ = f"{inspect.getdoc(function)}\n\nArgs:\n{_describe(model)}"
        return call

    return decorate


def settings_of(function: Callable[..., object]) -> type[Settings]:
    """The class that `keywords_of` was given."""
    model: type[Settings] = vars(function)["settings"]
    return model


def _parameters(model: type[Settings]) -> list[inspect.Parameter]:
    kinds, positional = inspect.Parameter, model.positional_names()
    parameters = [
        inspect.Parameter(
            name,
            kinds.POSITIONAL_OR_KEYWORD if name in positional else kinds.KEYWORD_ONLY,
            default=kinds.empty if field.is_required() else field.default,
            annotation=field.annotation,
        )
        for name, field in model.model_fields.items()
    ]
    return sorted(parameters, key=lambda parameter: parameter.kind)


def _describe(model: type[Settings]) -> str:
    return "\n".join(
        textwrap.fill(
            " ".join(f"{each.name}: {model.model_fields[each.name].description}".split()),
            width=96,
            initial_indent=" " * 4,
            subsequent_indent=" " * 8,
            break_on_hyphens=False,
        )
        for each in _parameters(model)
    )
