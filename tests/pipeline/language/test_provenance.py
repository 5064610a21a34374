"""Editing any file that a parser uses must change its digest, or stale parses would be reused."""

import ast
import json
import shutil
from importlib import import_module
from pathlib import Path

import pytest

from primprep.language import provenance
from primschema import PrimError

LANGUAGE = Path(provenance.__file__).parent


def files_used_by(module):
    """The module's file, and every file of the language package that it imports at any depth."""
    found, waiting = set(), [module]
    while waiting:
        file = Path(import_module(waiting.pop()).__file__)
        if file not in found and file.name != "provenance.py":
            found.add(file)
            waiting += [
                node.module
                for node in ast.walk(ast.parse(file.read_text()))
                if isinstance(node, ast.ImportFrom) and node.module.startswith("primprep.language.")
            ]
    return found


@pytest.mark.parametrize("name", ["builtin", "spacy", "stanza", "nltk_tagger"])
def test_editing_any_file_of_a_parser_changes_its_record(name, tmp_path, monkeypatch):
    copy = shutil.copytree(LANGUAGE, tmp_path / "language")
    backend = import_module(f"primprep.language.{name}")
    used = files_used_by(backend.__name__) | {LANGUAGE / "rules.py"}
    for module in (provenance, backend):
        monkeypatch.setattr(module, "__file__", copy / Path(module.__file__).relative_to(LANGUAGE))
    argument = write_stand_in_model(name, tmp_path / "model")

    for file in used:
        before = backend.find(argument).record
        with (copy / file.relative_to(LANGUAGE)).open("a") as source:
            source.write("# edited\n")
        assert backend.find(argument).record != before, file.name


@pytest.mark.parametrize(
    ("name", "weights"),
    [("spacy", "parser/model"), ("stanza", "en/pos/tiny.pt"), ("nltk_tagger", "*weights.json")],
)
def test_a_worker_refuses_weights_that_changed_since_they_were_found(name, weights, tmp_path):
    backend = import_module(f"primprep.language.{name}").find(write_stand_in_model(name, tmp_path))
    (file,) = tmp_path.glob(weights)
    file.write_text("[]")
    with pytest.raises(PrimError, match="not those that the build began with"):
        backend.load("cpu")
    file.unlink()
    with pytest.raises(PrimError, match=r"began with|is missing|same path for every worker"):
        backend.load("cpu")


def write_stand_in_model(name, folder):
    """Write files that `find` accepts, and return its argument. They are never loaded."""
    if name == "builtin":
        return ""
    if name == "spacy":
        pytest.importorskip("spacy")
        parts = ["tagger", "parser", "attribute_ruler", "lemmatizer"]
        meta = {"lang": "en", "name": "tiny", "version": "1", "pipeline": parts}
        files = {"config.cfg": {}, "meta.json": meta} | {f"{part}/model": {} for part in parts}
    elif name == "stanza":
        parts = ["tokenize", "pos", "lemma", "depparse"]
        english = {part: {"tiny": {}} for part in parts}
        english["packages"] = {"default": dict.fromkeys(parts, "tiny")}
        files = {"resources.json": {"en": english}} | {f"en/{part}/tiny.pt": {} for part in parts}
    else:
        parts = ["weights", "tagdict", "classes"]
        files = {f"averaged_perceptron_tagger_eng.{part}.json": {} for part in parts}
    for file, content in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(json.dumps(content))
    return str(folder)
