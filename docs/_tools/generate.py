"""Rewrite the parts of the manual that are made from the code. `make docs` runs this.

A page marks such a part with `<!-- generated: NAME -->` and `<!-- end -->`. The result is
committed, so that a code host shows it. A test fails while it is out of date.
"""

import importlib
import inspect
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, get_args, get_origin

import griffe
import nbformat
import pyarrow as pa
from pydantic import BaseModel

from primschema import Manifest, tables
from primschema.tasks import FORMATS

DOCS = Path(__file__).parents[1]
SCHEMAS = DOCS.parent / "schemas"
MEANINGS = tomllib.loads((DOCS / "_tools/columns.toml").read_text())
_JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "list",
    dict: "object",
}


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def commands(package: str) -> str:
    """The help of each of a program's commands."""
    program = importlib.import_module(f"{package}.cli").PROGRAM
    parsed = program.typer_command(print).commands
    overview = (
        [f"[`{package} {each.name}`](#{package}-{each.name})", _prose(parsed[each.name].help)]
        for each in program.commands
    )
    parts = [table(["Command", "Purpose"], overview)]
    for command in program.commands:
        parts += [f"### {package} {command.name}", _prose(parsed[command.name].help)]
        parts.append("\n".join(["```sh", *command.examples, "```"]))
        if command.function.__name__ in importlib.import_module(package).__all__:
            parts.append(f"In Python: [`{package}.{command.function.__name__}`](api.md#{package}).")
        options = sorted(parsed[command.name].params, key=lambda each: bool(each.rich_help_panel))
        for panel, group in groupby(options, key=lambda each: each.rich_help_panel):
            rows = ([f"`{_usage(each)}`", _prose(each.help)] for each in group)
            parts.append(table([panel or "General", "Meaning"], rows))
    return "\n\n".join(parts)


def _usage(option: Any) -> str:
    if option.param_type_name == "argument":
        return option.metavar + ("..." if option.nargs == -1 else "")
    return f"{option.opts[0]} {option.metavar}".strip()


def _prose(help_text: str) -> str:
    """Help text as Markdown, without rich's escapes and with flags as code."""
    text = re.sub(r"\\\[(default|choices): ([^]]*)\]", _note, help_text).replace(r"\[", "[")
    return re.sub(r"(?<![`\w])--[a-zA-Z-]+", r"`\g<0>`", text)


def _note(note: re.Match[str]) -> str:
    return f"*{note[1].capitalize()}:* {note[2]}."


def names(package: str) -> str:
    """A package's `__all__`, with the first paragraph of each docstring."""
    module = importlib.import_module(package)
    rows = ([f"`{package}.{name}`", _summary(getattr(module, name))] for name in module.__all__)
    return table(["Name", "Summary"], rows)


def _summary(public: object) -> str:
    if not callable(public):
        return f"`{public!r}`"
    return inspect.cleandoc(public.__doc__ or "").partition("\n\n")[0]


def columns(group: str) -> str:
    """A group of columns: one of `primschema.tables`, or a task's own."""
    fields = FORMATS[group].columns if group in FORMATS else getattr(tables, group)
    meanings = MEANINGS["columns"] | MEANINGS.get(group, {})
    rows = ([f"`{each.name}`", _arrow_type(each.type), meanings[each.name]] for each in fields)
    return table(["Column", "Type", "Meaning"], rows)


def _arrow_type(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"list of {_arrow_type(kind.value_type)}"
    if pa.types.is_floating(kind):
        return f"float{kind.bit_width}"
    return "struct" if pa.types.is_struct(kind) else str(kind)


def manifest() -> str:
    """Every key of manifest.json."""
    return table(["Key", "Type", "Meaning"], _keys(Manifest))


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[list[str]]:
    source = griffe.load(f"{model.__module__}.{model.__name__}", search_paths=[SCHEMAS])
    for name, field in model.model_fields.items():
        kind, key = field.annotation, prefix + name
        inner = [each for each in get_args(kind) if _is_model(each)]
        step = {dict: ".*.", list: "[]."}.get(get_origin(kind), ".")
        docstring = source[name].docstring
        yield [f"`{key}`", _json_type(kind), docstring.value if docstring else ""]
        for nested in inner:
            yield from _keys(nested, key + step)


def _is_model(kind: Any) -> bool:
    return inspect.isclass(kind) and not get_origin(kind) and issubclass(kind, BaseModel)


def _json_type(kind: Any) -> str:
    if type(None) in get_args(kind):
        return f"{_json_type(get_args(kind)[0])} or null"
    return "object" if _is_model(kind) else _JSON_TYPES[get_origin(kind) or kind]


def filled(page: str) -> str:
    """The page, with each generated part made afresh."""
    makers = {maker.__name__: maker for maker in (commands, names, columns, manifest)}

    def fill(part: re.Match[str]) -> str:
        maker, *arguments = part[1].split()
        return f"<!-- generated: {part[1]} -->\n\n{makers[maker](*arguments)}\n\n<!-- end -->"

    return re.sub(r"<!-- generated: (.*?) -->.*?<!-- end -->", fill, page, flags=re.DOTALL)


def notebook(page: str) -> str:
    """The page as a notebook. Its Python blocks become code cells, and its pictures of their
    output are left out."""
    page = re.sub(r"^!\[.*\n", "", page, flags=re.MULTILINE)
    pieces = re.split(r"^```python\n(.*?)^```$", page, flags=re.DOTALL | re.MULTILINE)
    makers = (nbformat.v4.new_markdown_cell, nbformat.v4.new_code_cell)
    cells = [
        makers[number % 2](piece.strip(), id=f"cell-{number}")
        for number, piece in enumerate(pieces)
        if piece.strip()
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.writes(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))


def stale_files() -> dict[Path, str]:
    """The text that each file should have, if it has another."""
    wanted = {page: filled(page.read_text()) for page in DOCS.glob("reference/*.md")}
    wanted[DOCS / "tutorial.ipynb"] = notebook((DOCS / "tutorial.md").read_text()) + "\n"
    return {path: text for path, text in wanted.items() if path.read_text() != text}


if __name__ == "__main__":
    for path, text in stale_files().items():
        path.write_text(text)
