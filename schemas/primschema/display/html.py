"""The Jinja environment that notebooks and the report share. It escapes all that it prints."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from primschema._shared.text import byte_size, counted, printable
from primschema.display.colours import effect_colour, effect_tint


@cache
def templates(*packages: str) -> Environment:
    """An environment with this package's templates, and those of any other `packages`."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "primschema.display")]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_made_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "n": "{:,}".format,
        "counted": counted,
        "bytes": byte_size,
        "short": printable,
        "colour": effect_colour,
        "tint": effect_tint,
    }
    return environment


def _made_printable(value: object) -> object:
    """Cut a user's text short, and spell out control codes, which escaping leaves active."""
    return value if isinstance(value, Markup) else printable(str(value), 1000)
