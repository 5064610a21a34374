"""Time the project beside a baseline for each kind of work, and check that their outputs agree."""

import argparse
import json
import os
import platform
import sys
import tempfile
from pathlib import Path
from pkgutil import resolve_name
from statistics import median

import torch

from primschema.support.console import hush

from .bench import Bench, Unavailable
from .timing import Disagreement, Result, measure

ROWS = {
    "effects": "clip:effects",
    "crops": "clip:crops",
    "regions": "regions:regions",
    "text": "commands:text",
    "rebuild": "commands:rebuild",
    "loading": "loading:loading",
    "maml": "steps:maml",
    "steps": "steps:steps",
    "help": "commands:help_texts",
}
_LINE = "{:<40}{:>18}{:>11}{:>11}{:>9}{:>9}  {:<7} {}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--data", type=Path, required=True, help="see docs/performance.md")
    parser.add_argument("--spacy-model", default="en_core_web_md", help="a name or a folder")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="by default a GPU, if any")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="of the vision rows' inputs")
    parser.add_argument("--json", type=Path, help="a file for every run's time")
    given = parser.parse_args()
    if unknown := set(given.rows).difference(ROWS):
        parser.error(f"there is no row {min(unknown)}")
    device = given.device or ("cuda" if torch.cuda.is_available() else "cpu")

    hush()
    name = torch.cuda.get_device_name() if device == "cuda" else platform.machine()
    print(f"{name}, {len(os.sched_getaffinity(0))} cores, torch {torch.__version__}; medians")
    print(_LINE.format("Work", "Size", "Baseline", "Ours", "Ours/s", "Ratio", "Target", "Outputs"))
    results: list[Result] = []
    failed = False
    with tempfile.TemporaryDirectory(prefix="primprep-bench-") as scratch:
        bench = Bench(given.data.resolve(), Path(scratch), device, given.spacy_model, given.scale)
        for name in given.rows or ROWS:
            try:
                for row in resolve_name(f"{__package__}.{ROWS[name]}")(bench):
                    results += (measured := measure(row, given.repeats))
                    print(*map(_line, measured), sep="\n", flush=True)
            except Unavailable as reason:
                print(f"{name}: not run, as {reason}")
            except Disagreement as finding:
                print(f"{name}: THE OUTPUTS DISAGREE ({finding})")
                failed = True
    if given.json:
        given.json.write_text(json.dumps([result._asdict() for result in results], indent=2))
    return int(failed)


def _line(result: Result) -> str:
    times = (f"{median(side):.3f} s" for side in (result.baseline_seconds, result.our_seconds))
    figures = f"{result.per_second:,.1f}", f"{result.ratio:.2f}x"
    return _LINE.format(result.work, result.size, *times, *figures, result.target, result.agreement)


if __name__ == "__main__":
    sys.exit(main())
