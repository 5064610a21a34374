import importlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from primprep.engine.code.pickling import pickle_with_code
from primprep.language import find_parser
from primprep.stages.parse import parse_stage
from primschema._shared.code.modules import library_version
from primschema._shared.code.objects import ObjectDigest
from primschema._shared.code.sources import Definition, digest_sources

CELL = """
import functools, re
from dataclasses import dataclass
import numpy as np

COLOURS = {"red", "green", "blue", "grey"}
PATTERN = re.compile("a+")
WEIGHTS = np.arange(4)
COLOURS.add("pink")
SIZES = {"big": 1}.keys()

@functools.cache
def shortest():
    return 3

@dataclass
class Rule:
    longest: int = 9

    @property
    def slack(self):
        return 1

    @staticmethod
    def floor():
        return 20

    @functools.cached_property
    def ceiling(self):
        return 30

def unrelated():
    return "unused"

def above(least):
    def keep(text, bonus=0):
        words = [word for word in text.split() if word in COLOURS or PATTERN.match(word)]
        words += [dict(least=SIZES)]
        if not words:
            return False
        return shortest() + least + bonus < WEIGHTS.sum() + Rule().longest + Rule().ceiling
    return keep

keep = above(2)
"""
EDITS = [
    ("if not words", "if words"),
    ('"grey"', '"gray"'),
    ('"pink"', '"teal"'),
    ('"big"', '"small"'),
    ("dict(least=", "dict(most="),
    ("a+", "b+"),
    ("arange(4)", "arange(5)"),
    ("return 3\n", "return 4\n"),
    ("int = 9", "int = 8"),
    ("return 1\n", "return 2\n"),
    ("return 20", "return 21"),
    ("return 30", "return 31"),
    ("bonus=0", "bonus=1"),
    ("above(2)", "above(1)"),
]
HARMLESS_EDITS = [
    ("import functools", "# A comment.\n\n\nimport functools"),
    ("bonus=0):\n", 'bonus=0):\n        """A docstring."""\n'),
    ("if not words:\n            return", "if not words: return"),
    ('"unused"', '"edited"'),
]


def run_cell(source):
    names = {"__name__": "__main__"}
    exec(source, names)
    return names["keep"]


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def write(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        importlib.invalidate_caches()

    yield write
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.fixture(params=["live", "source"])
def digest_of(request, write_module):
    def from_source(source):
        write_module("own_cell", source)
        return digest_sources([Definition("own_cell", "keep")]).digest

    return from_source if request.param == "source" else lambda s: ObjectDigest(run_cell(s)).digest


@pytest.mark.parametrize(("old", "new"), EDITS + HARMLESS_EDITS)
def test_a_digest_changes_with_whatever_the_code_uses_and_nothing_else(digest_of, old, new):
    assert old in CELL
    assert (digest_of(CELL.replace(old, new)) != digest_of(CELL)) == ((old, new) in EDITS)


def test_a_module_that_is_imported_in_a_function_counts_without_being_imported(
    digest_of, write_module
):
    source = "def keep():\n    from own_model import Net\n    return Net()"
    write_module("own_model", "from own_sizes import WIDTH\nclass Net:\n    width = WIDTH")
    digests = set()
    for sizes in ("WIDTH = 1", "WIDTH = 1\nOTHER = 2", "WIDTH = 2"):
        write_module("own_sizes", sizes)
        digests.add(digest_of(source))
    assert len(digests) == 2
    assert "own_model" not in sys.modules


@pytest.mark.parametrize("from_a_folder", [False, True])
@pytest.mark.parametrize(
    "cell", ["import own_lib\nkeep = lambda: own_lib.X", "def keep():\n    import own_lib"]
)
def test_a_library_counts_by_its_installed_version(tmp_path, monkeypatch, cell, from_a_folder):
    (info := tmp_path / "site-packages/own_lib-1.dist-info").mkdir(parents=True)
    (info.parent / "own_lib.py").write_text("X = 1")
    monkeypatch.syspath_prepend(info.parent)
    if from_a_folder:
        (info / "direct_url.json").write_text("{}")

    def digest(version, checksum):
        (info / "METADATA").write_text(f"Name: own-lib\nVersion: {version}")
        (info / "RECORD").write_text(f"own_lib.py,sha256={checksum},5")
        library_version.cache_clear()
        found = ObjectDigest(run_cell(cell)).digest
        sys.modules.pop("own_lib", None)
        return found

    assert digest(1, "a") == digest(1, "a") != digest(2, "a")
    assert (digest(1, "a") != digest(1, "b")) == from_a_folder


def test_a_digest_is_the_same_in_every_process_and_after_use():
    script = f"""{CELL}
import torch
from primschema._shared.code.objects import ObjectDigest
from primprep.engine.code.pickling import pickle_with_code
torch.manual_seed(0)
part = keep, Rule(), torch.no_grad()(unrelated), torch.nn.Linear(2, 2)
print(ObjectDigest(part).digest)
keep("red"), pickle_with_code(part, [])
print(ObjectDigest(part).digest)
part[-1].bias.data += 1
print(ObjectDigest(part).digest)
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        ).split()
        for seed in "12"
    )
    assert first == second
    assert first[0] == first[1] != first[2]


def test_a_pickle_holds_the_code_of_own_modules_as_it_is_in_memory(write_module):
    write_module("own_cell", CELL)
    module = importlib.import_module("own_cell")
    module.COLOURS.add("mauve")
    data = pickle_with_code(module.keep, ObjectDigest(module.keep).modules)
    del sys.modules["own_cell"]
    assert pickle.loads(data)("mauve")
    assert "own_cell" not in sys.modules


@pytest.mark.parametrize(
    ("file", "old", "new", "reruns"),
    [
        ("stages/parse.py", "parse_each(parser, texts)", "parse_each(parser, texts[:])", True),
        ("stages/parse.py", "as pa\n", "as pa  # A comment.\n", False),
        ("language/rules.py", "Parse.of(tokens)", "Parse.of(tokens[:])", False),
        ("language/rules.py", "def pairs_in(", "@staticmethod\ndef pairs_in(", True),
        ("language/builtin/__init__.py", "class BuiltinParser:", "class BuiltinParser(int):", True),
    ],
)
def test_a_built_in_stage_is_keyed_by_the_code_that_it_runs(monkeypatch, file, old, new, reruns):
    parser, read = find_parser("builtin"), Path.read_bytes
    before = parse_stage(parser).fingerprint

    def edited(path):
        if not path.as_posix().endswith(f"primprep/{file}"):
            return read(path)
        assert old.encode() in read(path)
        return read(path).replace(old.encode(), new.encode())

    monkeypatch.setattr(Path, "read_bytes", edited)
    assert (parse_stage(parser).fingerprint != before) == reruns


def test_the_digest_of_a_parsers_files_is_not_in_its_key(monkeypatch):
    """That digest is for the manifest, and changes with every comment."""
    before = find_parser("builtin")
    monkeypatch.setattr("primprep.language.builtin.code_sha256", lambda folder: "another")
    after = find_parser("builtin")
    assert after.record != before.record
    assert parse_stage(after).fingerprint == parse_stage(before).fingerprint


def test_a_subpackage_is_followed_without_the_rest_of_its_package():
    load = Definition("primprep.vision.clip", "_load")
    read = digest_sources([load], ["primprep", "primschema._shared.pretrained"]).files
    assert "primschema._shared.pretrained.clip.open_clip_model" in read
    assert "primschema.errors" not in read
