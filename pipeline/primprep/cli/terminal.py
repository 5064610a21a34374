"""Results in a terminal. Importing rich takes a while, so commands import this when they run."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from primschema._shared.text import printable


def terminal() -> Console:
    """Standard output, which reads no markup. What a user wrote must still be `printable`."""
    return Console(markup=False, highlight=False, emoji=False)


def plain_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], footnote: str = ""
) -> Table:
    """A column with whole numbers is set to the right."""
    cells = list(rows)
    table = Table(
        box=box.SIMPLE_HEAD,
        caption=footnote,
        caption_justify="left",
        pad_edge=False,
        show_edge=False,
    )
    for column, title in enumerate(header):
        numeric = any(isinstance(row[column], int) for row in cells)
        table.add_column(printable(title), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*(Text(f"{c:,}" if isinstance(c, int) else printable(str(c))) for c in row))
    return table
