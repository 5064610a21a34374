"""Find CLOSURE: <family>_val.json and <family>_test.json, which ask about CLEVR's images."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from primprep.sources.files import AnnotationFiles
from primprep.sources.files.archive import ArchiveFiles
from primschema._shared.console import say
from primschema.errors import PrimError

CREDIT = "CLOSURE (Bahdanau et al. 2019), CC BY 4.0."
# The two are separate splits, because papers report on one or the other.
_SPLITS = {"val": "closure", "test": "closure_test"}
ROLES = {split: split for split in _SPLITS.values()}

_FILE_NAME = re.compile(r"(?P<family>\w+)_(?P<part>val|test)\.json")
_PUBLISHED_NAME = re.compile(
    r"(?P<family>and_mat_spa|(or|compare)_mat(_spa)?|embed_(mat_spa|spa_mat))"
    r"_(?P<part>val|test)\.json"
)
_UNREAD_NAME = re.compile(r"\w+_baseline\.json|closure_train_questions\.json")
# A browser calls a second download "closure (1).zip".
_OWN_PLACE = re.compile(r"closure(-master)?( ?\(\d+\))?(\.zip)?", re.IGNORECASE)


class Place(NamedTuple):
    """A folder or a .zip that may hold CLOSURE, and what its files are called there."""

    path: Path
    file_name: re.Pattern[str] = _FILE_NAME

    def open(self) -> AnnotationFiles:
        return ArchiveFiles(self.path) if self.path.is_file() else AnnotationFiles(self.path)

    def families(self) -> list[str]:
        with self.open() as files:
            return sorted({name["family"] for name in self._matches(files)})

    def labelled_files(self, files: AnnotationFiles) -> Iterator[tuple[str, str, str]]:
        """Each file's name, split and family."""
        for name in self._matches(files):
            if name["part"] == "test" and '"answer"' not in files.text(name.string):
                say(f"{name.string} has no answers, and is not read.")
            else:
                yield name.string, _SPLITS[name["part"]], name["family"]
        if unread := [name for name in files.names() if _UNREAD_NAME.fullmatch(name)]:
            say(f"CLOSURE's baseline and training questions are not read: {', '.join(unread)}.")

    def _matches(self, files: AnnotationFiles) -> list[re.Match[str]]:
        return [match for name in files.names() if (match := self.file_name.fullmatch(name))]


def find(clevr: Path, given: Path | None, generated: bool) -> Place | None:
    if given:
        inside = [Place(given), *_own_places(given)]
        can_hold_files = given.is_dir() or given.suffix.lower() == ".zip"
        if can_hold_files and (place := next(filter(Place.families, inside), None)):
            return place
        raise PrimError(
            f"`closure='{given}'` has no <family>_val.json or <family>_test.json. Name "
            "closure.zip, or the folder that holds CLOSURE's files."
        )
    usual = [*_own_places(clevr), Place(clevr / "questions"), Place(clevr)]
    # The sample's images have CLEVR's file names, so a real CLOSURE beside it would seem to match.
    if not generated:
        usual += _own_places(clevr.parent)
        # closure.zip unpacks with no folder of its own, perhaps among other corpora's files.
        usual.append(Place(clevr.parent, _PUBLISHED_NAME))
    for place in usual:
        if families := place.families():
            say(f"Reading CLOSURE from {place.path}: {', '.join(families)}.")
            return place
    return None


def _own_places(folder: Path) -> list[Place]:
    """The folders and archives in it that are named for CLOSURE, folders first."""
    paths = (path for path in folder.glob("*") if _OWN_PLACE.fullmatch(path.name))
    return list(map(Place, sorted(paths, key=lambda path: (path.is_file(), path.stem.lower()))))


def drop_step_outputs(question: dict[str, Any]) -> None:
    """Make its program like CLEVR's. The steps' outputs vary in type, so no column holds them."""
    program = question.get("program")
    for step in program if isinstance(program, list) else ():
        if isinstance(step, dict):
            step.pop("_output", None)
