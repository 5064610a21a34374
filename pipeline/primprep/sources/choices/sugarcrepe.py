"""SugarCrepe as published: a JSON file for each kind of negative, on COCO's val2017 images."""

from dataclasses import replace
from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.sources.choices.jsonl import ChoiceLines
from primprep.sources.corpus import Corpus, ReadOptions
from primprep.sources.labelled import LabelledCollector
from primschema._shared.console import warn

LAYOUT = "SugarCrepe: add_att.json, swap_obj.json and the rest, with COCO's images in val2017/"

_CREDIT = "SugarCrepe (Hsieh et al., 2023), on the images and captions of COCO (Lin et al., 2014)."
_KINDS = (
    *("add_att", "add_obj", "replace_att", "replace_obj", "replace_rel"),
    *("swap_att", "swap_obj"),
)
_FILES = [f"{kind}.json" for kind in _KINDS]
# The last is where SugarCrepe's own script looks.
_IMAGE_FOLDERS = ("val2017", "images/val2017", "coco/images/val2017")


def recognises(source: Path) -> bool:
    return _folder_of_files(source) is not None


def read(source: Path, ledger: Ledger, options: ReadOptions) -> Corpus:
    folder = _folder_of_files(source)
    assert folder
    if absent := [name for name in _FILES if source.is_dir() and not (folder / name).is_file()]:
        warn(f"{folder} lacks SugarCrepe's {', '.join(absent)}.")
    roots = [options.images] if options.images else [folder, source]
    places = (root / name for root in roots for name in _IMAGE_FOLDERS)
    images = next(filter(Path.is_dir, places), options.images or folder / _IMAGE_FOLDERS[0])
    return _SugarCrepe(LabelledCollector(ledger)).corpus(
        folder if source.is_dir() else source,
        replace(options, images=images),
        "sugarcrepe",
        _CREDIT,
    )


class _SugarCrepe(ChoiceLines):
    FEWEST_KINDS = 1


def _folder_of_files(source: Path) -> Path | None:
    """The source may be one of the files, their folder, or a clone of the repository."""
    if source.is_file():
        return source.parent if source.name in _FILES else None
    folders = (source, source / "data")
    return next((each for each in folders if any((each / n).is_file() for n in _FILES)), None)
