"""Time the project beside a baseline for each kind of work, and check that their outputs agree."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from pkgutil import resolve_name
from statistics import median

import torch

from primschema._shared.console import hush

from .bench import Bench, Unavailable
from .timing import Disagreement, Result, measure

ROWS = {
    "effects": "clip:effects",
    "crops": "clip:crops",
    "frames": "frames:frames",
    "decoding": "decoding:decoding",
    "regions": "regions:regions",
    "text": "commands:text",
    "rebuild": "commands:rebuild",
    "annotations": "annotations:annotations",
    "loading": "loading:loading",
    "streaming": "streaming:streaming",
    "maml": "steps:maml",
    "steps": "steps:steps",
    "help": "commands:help_texts",
}
_LINE = "{:<40}{:>18}{:>12}{:>11}{:>10}{:>9}  {:<7} {}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--data", type=Path, help="see docs/results.md")
    parser.add_argument("--spacy-model", default="en_core_web_md", help="a name or a folder")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="by default a GPU, if any")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="of the vision rows' inputs")
    parser.add_argument("--random-weights", action="store_true", help="download no CLIP")
    parser.add_argument("--miniature", action="store_true", help="tiny models and inputs")
    parser.add_argument("--json", type=Path, help="a file for every run's time")
    given = parser.parse_args()
    if unknown := set(given.rows).difference(ROWS):
        parser.error(f"there is no row {min(unknown)}")
    device = given.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no GPU. `make bench-gpu DEVICE=cpu` runs in miniature")

    hush()
    name = torch.cuda.get_device_name() if device == "cuda" else _cpu_name()
    print(f"{name}, {len(os.sched_getaffinity(0))} cores, torch {torch.__version__}; medians")
    print(
        _LINE.format("Work", "Size", "Baseline/s", "Ours/s", "Ours", "Ratio", "Target", "Outputs")
    )
    results: list[Result] = []
    failed = False
    with tempfile.TemporaryDirectory(prefix="primprep-bench-") as scratch:
        options = given.spacy_model, given.scale, given.random_weights, given.miniature
        bench = Bench(given.data and given.data.resolve(), Path(scratch), device, *options)
        for name in given.rows or ROWS:
            try:
                for row in resolve_name(f"{__package__}.{ROWS[name]}")(bench):
                    results += (
                        measured := measure(row, given.repeats, warm_up=not given.miniature)
                    )
                    print(*map(_line, measured), sep="\n", flush=True)
            except Unavailable as reason:
                print(f"{name}: not run, as {reason}")
            except Disagreement as finding:
                print(f"{name}: THE OUTPUTS DISAGREE ({finding})")
                failed = True
    if given.json:
        given.json.write_text(json.dumps([result._asdict() for result in results], indent=2))
    return int(failed)


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo").read_text()
    name = info.partition("model name")[2].partition("\n")[0].strip("\t :")
    features = [flag for flag in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if flag in info]
    return f"{name} ({', '.join(features)})"


def _line(result: Result) -> str:
    rates = (f"{rate:,.1f}" for rate in (result.baseline_per_second, result.per_second))
    figures = f"{median(result.our_seconds):.3f} s", f"{result.ratio:.2f}x"
    return _LINE.format(result.work, result.size, *rates, *figures, result.target, result.agreement)


if __name__ == "__main__":
    sys.exit(main())
