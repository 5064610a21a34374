"""Find CLOSURE: <family>_val.json and <family>_test.json, which ask about CLEVR's images."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from primprep.sources.files import AnnotationFiles
from primschema._shared.console import say
from primschema.errors import PrimError

CREDIT = "CLOSURE (Bahdanau et al. 2019), CC BY 4.0."
# The two are separate splits, because papers report on one or the other.
_SPLITS = {"val": "closure", "test": "closure_test"}
ROLES = {split: split for split in _SPLITS.values()}

_FILE_NAME = re.compile(r"(?P<family>\w+)_(?P<part>val|test)\.json")
_FOLDER_NAMES = ("closure", "CLOSURE")


def find(clevr: Path, given: Path | None, generated: bool) -> Path | None:
    if given:
        if not _families(given):
            raise PrimError(
                f"`closure='{given}'` has no <family>_val.json or <family>_test.json. Name the "
                "folder that holds CLOSURE's files."
            )
        return given
    usual = [*(clevr / name for name in _FOLDER_NAMES), clevr / "questions", clevr]
    # The sample's images have CLEVR's file names, so a real CLOSURE beside it would seem to match.
    if not generated:
        usual += [clevr.parent / name for name in _FOLDER_NAMES]
    for folder in usual:
        if families := _families(folder):
            say(f"Reading CLOSURE from {folder}: {', '.join(families)}.")
            return folder
    return None


def labelled_files(files: AnnotationFiles) -> Iterator[tuple[str, str, str]]:
    """Each file's name, split and family."""
    for name in _matches(files):
        if name["part"] == "test" and '"answer"' not in files.text(name.string):
            say(f"{name.string} has no answers, and is not read.")
        else:
            yield name.string, _SPLITS[name["part"]], name["family"]


def drop_step_outputs(question: dict[str, Any]) -> None:
    """Make its program like CLEVR's. The steps' outputs vary in type, so no column holds them."""
    program = question.get("program")
    for step in program if isinstance(program, list) else ():
        if isinstance(step, dict):
            step.pop("_output", None)


def _families(folder: Path) -> list[str]:
    with AnnotationFiles(folder) as files:
        return sorted({name["family"] for name in _matches(files)})


def _matches(files: AnnotationFiles) -> list[re.Match[str]]:
    return [match for name in files.names() if (match := _FILE_NAME.fullmatch(name))]
