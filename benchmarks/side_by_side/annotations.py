"""The peak memory of reading a corpus, on generated files of VQAv2's and GQA's full size."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from .annotation_files import write_gqa, write_vqav2
from .bench import Bench, python
from .timing import Row, Way, require


def annotations(bench: Bench) -> Iterator[Row]:
    for name, write in {"VQAv2": write_vqav2, "GQA": write_gqa}.items():
        folder = bench.folder()
        questions = write(folder, 0.001 if bench.miniature else 1)
        size = sum(path.stat().st_size for path in folder.iterdir())
        way = Way(
            f"Reading {name}'s {size / 1e6:,.0f} MB",
            partial(_read, "ours", folder),
            _peaks,
            bench.target("1 GB", "1 GB"),
        )
        yield Row(partial(_read, "whole", folder), [way], questions, "questions", once=True)
        shutil.rmtree(folder)


def _read(way: str, folder: Path) -> Any:
    out = folder / f"{way}.result"
    python("-P", Path(__file__).with_name("read_questions.py"), way, folder, out)
    return json.loads(out.read_text())


def _peaks(whole: dict[str, Any], ours: dict[str, Any]) -> str:
    require(whole["content"] == ours["content"], "other questions, answers or boxes")
    peak, baseline = (f"{each['peak_bytes'] / 1e6:,.0f} MB" for each in (ours, whole))
    return f"the same; a peak of {peak}, against {baseline}"
