"""Results as CSV and JSON files."""

import csv
import json
from pathlib import Path

from primschema._shared.files import atomic_path
from primschema._shared.text import spreadsheet_text
from primtrain.evaluation import Rows


def write_csv(path: Path, rows: Rows) -> None:
    """A value that a row leaves out becomes an empty cell."""
    fullest_first = sorted(rows, key=len, reverse=True)
    columns = dict.fromkeys(name for row in fullest_first for name in row)
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(columns), lineterminator="\n")
        writer.writerow({name: _cell(name) for name in columns})
        for row in rows:
            writer.writerow({name: _cell(value) for name, value in row.items()})


def _cell(value: str | float) -> str | float:
    return spreadsheet_text(value) if isinstance(value, str) else value


def read_csv(path: Path) -> Rows:
    """Read a table in which every column but `split` holds numbers."""
    with path.open(encoding="utf-8", newline="") as file:
        return [
            {name: cell if name == "split" else float(cell) for name, cell in row.items()}
            for row in csv.DictReader(file)
        ]


def header_starts_with(path: Path, *columns: str) -> bool:
    """Whether this is a CSV file whose first columns are these. It tells ours from a user's."""
    header = ",".join([*columns, ""]).encode()
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(header)) == header


def write_json(path: Path, value: object) -> None:
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n")
