"""Results as CSV files."""

import csv
from pathlib import Path

from primschema.support.files import atomic_path
from primtrain.evaluation import Rows


def write_csv(path: Path, rows: Rows) -> None:
    """A figure that a row leaves out is an empty cell."""
    fullest_first = sorted(rows, key=len, reverse=True)
    columns = dict.fromkeys(name for row in fullest_first for name in row)
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
