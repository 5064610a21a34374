import json
import sys
from pathlib import Path

import pytest

import primprep
from end_to_end.conftest import sample  # noqa: F401
from primprep.sample import write_sample


@pytest.fixture(scope="session")
def coco(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coco")
    write_sample(folder, count=60, seed=0, parts=["coco"])
    return folder / "coco"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder. Modules that are imported from it are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRIMPREP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    own = {path.stem for path in tmp_path.glob("own_*")}
    for module in [name for name in sys.modules if name.partition(".")[0] in own]:
        del sys.modules[module]


@pytest.fixture
def build(folder, scheduler, coco, sample):  # noqa: F811
    """Build any task from the sample, with no model unless one is given, and verify it."""

    def run(task="compositions", **given):
        usual = {"out": "out", "scheduler": scheduler, "regions": "none"}
        if task == "compositions":
            built = primprep.build_compositions("custom", **{"source": coco} | usual | given)
        else:
            usual |= {"source": sample, "scorer": "random"}
            if task == "tvg":
                usual["regions"] = lambda frames: [frame.getpixel((0, 0)) for frame in frames]
            built = primprep.build_effects(task, **usual | given)
        assert given.get("dry_run") or primprep.verify_dataset(built).ok
        return built

    return run


@pytest.fixture
def write_lines(folder):
    def write(records):
        Path("own.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
        return folder / "own.jsonl"

    return write
