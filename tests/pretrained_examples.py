"""Run the examples that start from pretrained models, on tiny weights or on published ones."""

import re
import runpy
import sys
from pathlib import Path

import primprep
from primprep.sample import write_sample

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def build_questions(folder, regions, scheduler, count):
    """A VQA dataset of the generated sample, with its images."""
    write_sample(folder / "sample", count=count, seed=0, parts=["clevr"])
    options = {"source": folder / "sample", "cache": folder / "cache", "scheduler": scheduler}
    primprep.build_effects("vqa", scorer="labels", regions=regions, out=folder / "vqa", **options)
    primprep.add_layer(folder / "vqa", "images", **options)
    return folder / "vqa"


def run_example(name, *arguments, monkeypatch, capsys):
    """What it prints, and the training loss of each epoch."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    printed = capsys.readouterr().out
    return printed, list(map(float, re.findall(r"\bloss'?:? '?([\d.]+)", printed)))
