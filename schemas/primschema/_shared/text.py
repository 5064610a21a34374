"""Format counts, sizes and users' text for display."""

import re

# Control codes, line separators, the marks that reorder text, and halves of characters.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore between two letters or digits is no emphasis, and is common in names.
_MARKDOWN = re.compile(r"[\\`*\[\]|#]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({sign: f"&#{ord(sign)};" for sign in "&<>$~{"})
_BYTE_UNITS = ("B", "kB", "MB", "GB", "TB")


def printable(text: str, limit: int = 500) -> str:
    """The text on one line, cut to `limit` characters.

    Control codes are spelt out, so that they cannot act on a terminal or reorder a page.
    """
    cut = text if len(text) <= limit else text[: limit - 1] + "…"
    return _ACTIVE.sub(lambda found: " " if found[0] in "\t\n\r" else ascii(found[0])[1:-1], cut)


def printable_lines(text: str) -> str:
    """Like `printable`, for a whole message. It keeps its lines, and is not cut."""
    return "\n".join(printable(line, len(line)) for line in text.split("\n"))


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell. An apostrophe keeps a spreadsheet from running it as a formula."""
    line = printable(text, len(text))
    return f"'{line}" if line.lstrip().startswith(("=", "+", "-", "@")) else line


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is, within a line or in a table's cell."""
    return _MARKDOWN.sub(r"\\\g<0>", printable(text, len(text))).translate(_ENTITIES)


def counted(count: int, noun: str) -> str:
    """As in "1 caption" and "1,000 captions"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def byte_size(size: float) -> str:
    power = sum(size >= 999.95 * 1000**step for step in range(len(_BYTE_UNITS) - 1))
    return f"{size / 1000**power:,.{min(power, 1)}f} {_BYTE_UNITS[power]}"
