"""How a message names a setting.

Library code writes a keyword in backticks: `drop_budget=`, `device='cpu'` or `skip_missing=True`.
The commands show the same message with --drop-budget, --device cpu and --skip-missing.
"""

import re
import shlex

SETTING_NAMES: set[str] = set()
"""Every Settings class adds its fields, so that like words in a user's text are left alone."""

_MENTION = re.compile(r"`(?P<name>[a-z_]+)=(?P<value>[^`]*)`")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_flags(message: str) -> str:
    """The message, with each setting that it mentions spelt as on the command line."""
    return _MENTION.sub(_as_flag, message)


def _as_flag(mention: re.Match[str]) -> str:
    name, value = mention["name"], mention["value"]
    if name not in SETTING_NAMES:
        return mention[0]
    if value in ("", "True"):
        return flag(name)
    if value == "False":
        return flag(f"no_{name}")
    quoted = value[0] == value[-1] and value[0] in "'\""
    return f"{flag(name)} {shlex.quote(value[1:-1]) if quoted else value}"
