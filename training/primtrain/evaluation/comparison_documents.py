"""Write a comparison for a paper, as Markdown and LaTeX tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from primschema._shared.console import warn
from primschema._shared.files import atomic_path
from primschema._shared.text import markdown_text, printable
from primtrain.evaluation import Rows
from primtrain.evaluation.comparison_tables import columns_of, figure_cell

_SIGNATURE = "Written by primtrain, which replaces this file."
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # After \\ these would be its options.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


class _Grid(NamedTuple):
    """A row for each entry and a column for each split."""

    caption: str
    splits: list[str]
    rows: list[tuple[str, list[str]]]


def write_documents(rows: Rows, metrics: Sequence[str], beside: Path) -> None:
    grids = [grid for metric in metrics for grid in _grids(rows, metric, metrics)]
    _write(beside.with_suffix(".md"), f"<!-- {_SIGNATURE} -->", [*map(_markdown, grids)])
    heading = f"% {_SIGNATURE} It needs the package booktabs."
    _write(beside.with_suffix(".tex"), heading, [*map(_latex, grids)])


def _write(path: Path, heading: str, tables: list[str]) -> None:
    if path.exists() and not (path.is_file() and path.read_bytes().startswith(heading.encode())):
        warn(f"{path} is left as it is, since primtrain did not write it. Choose another `out=`.")
        return
    with atomic_path(path) as partial:
        partial.write_text("\n\n".join([heading, *tables]) + "\n", encoding="utf-8")


def _grids(rows: Rows, metric: str, metrics: Sequence[str]) -> Iterator[_Grid]:
    columns = columns_of(metric, metrics)
    found = {(str(row["label"]), str(row["split"])): row for row in rows if metric in row}
    labels, splits = (list(dict.fromkeys(keys)) for keys in zip(*found, strict=True))
    seeds = {label: row["seeds"] for (label, _), row in found.items()}

    def grid(caption: str, shown: list[str], name: str, spread: str = "") -> _Grid:
        if any(f"{name}_low" in row for row in found.values()):
            caption += " In brackets, a 95% interval over the images or videos."
        cells = [
            (
                label,
                [
                    str(seeds[label]),
                    *(figure_cell(found[label, s], name, metric, spread) for s in splits),
                ],
            )
            for label in shown
        ]
        return _Grid(caption, ["seeds", *splits], cells)

    spread = ": the mean and standard deviation over seeds." if set(seeds.values()) != {1} else "."
    yield grid(metric + spread, labels, metric, columns.seed_sd)
    if labels[1:]:
        caption = f"{metric}, minus that of {labels[0]}"
        if any(columns.seed_se in row for row in found.values()):
            caption += ", with its standard error over seeds"
        yield grid(f"{caption}.", labels[1:], columns.difference, columns.seed_se)


def _markdown(grid: _Grid) -> str:
    lines = [["run", *map(markdown_text, grid.splits)], ["---", *["---:"] * len(grid.splits)]]
    lines += [[markdown_text(label), *cells] for label, cells in grid.rows]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"{markdown_text(grid.caption)}\n\n{table}"


def _latex(grid: _Grid) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    def number(cell: str) -> str:
        """An interval goes below its value, so that several splits fit on a page."""
        value, _, interval = cell.replace("±", r"\pm").partition(" [")
        if not interval:
            return f"${value}$"
        return rf"\shortstack[r]{{${value}$\\{{\scriptsize$[{interval}$}}}}"

    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex_text(grid.caption)}}}",
            rf"\begin{{tabular}}{{l{'r' * len(grid.splits)}}}",
            r"\toprule",
            line(["run", *map(_latex_text, grid.splits)]),
            r"\midrule",
            *(line([_latex_text(label), *map(number, cells)]) for label, cells in grid.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    )


def _latex_text(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))
