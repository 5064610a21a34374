"""Flickr8k's and Flickr30k's own captions: a .token file, or Kaggle's results.csv."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.sources.captions.flickr import image_folder
from primprep.sources.collector import Collector
from primprep.sources.corpus import Corpus, ReadOptions, exclude_media
from primprep.sources.files import lines, read_text
from primprep.sources.files.unpacking import read_file
from primprep.sources.files.unread_splits import of_other_splits, warn_of_unread_splits
from primschema._shared.table_files import Columns, read_table
from primschema.errors import PrimError

LAYOUT = "Flickr captions (NAME.token, NAME.token.txt or results.csv)"

_CREDIT = (
    "Flickr8k (Hodosh et al. 2013) or Flickr30k (Young et al. 2014), for non-commercial research "
    "and education only."
)
_TOKEN_FILE = re.compile(r".*(?<!\.lemma)\.token(\.txt)?(\.gz)?", re.IGNORECASE)
# This is no CSV: nothing is quoted, and one published line lacks its second bar.
_RESULTS_HEADER = "image_name| comment_number| comment"
_TITLES = ("image_name", "comment_number", "comment")
_RESULTS = Columns({t: (t,) for t in _TITLES}, [[t] for t in _TITLES], ids=["comment_number"])
_LINE = re.compile(r"([^#|\t]{1,255}?)(?:#|\| ?)(\d{1,9})(?:\|\s*|\s+|$)([^\t]*)")
_SPLIT_LISTS = {
    "train": ("Flickr_8k.trainImages.txt", "train.txt"),
    "val": ("Flickr_8k.devImages.txt", "val.txt"),
    "test": ("Flickr_8k.testImages.txt", "test.txt"),
}
_UNLISTED = "in no split's list"


def recognises(source: Path) -> bool:
    return bool(_files(source))


def read(source: Path, ledger: Ledger, options: ReadOptions) -> Corpus:
    path, *others = _files(source)
    if others:
        raise PrimError(
            f"{source} has both {path.name} and {others[0].name}. Give one of them as `source=`."
        )
    collector, folder = Collector(ledger, options), image_folder(path.parent, options)
    listed = _listed_splits(path.parent)
    captions = _of_table if _is_resaved(path) else _of_lines
    for file, text_id, caption in captions(path, collector):
        image_id = _image_id(file)
        split = listed.get(image_id, _UNLISTED) if listed else "train"
        media = collector.get(image_id, split) or collector.add_media(image_id, split, folder, file)
        collector.add_text(media, image_id, text_id, caption)

    images = collector.sorted_media()
    for image_id in sorted(listed.keys() - {image.id for image in images}):
        collector.bad_media(image_id, f"it is listed for {listed[image_id]}, but has no caption")
    for image in images:
        if image.split == _UNLISTED:
            exclude_media(ledger, image, _UNLISTED)
    images = [image for image in images if image.split != _UNLISTED]
    roles = {split: split for split in _SPLIT_LISTS if split in (listed.values() or ["train"])}
    if "val" in roles and "test" not in roles:
        roles["val"] = "test"
    lists = (each.name for each in sorted(path.parent.glob("*.txt")))
    remedy = " Name them train.txt, val.txt and test.txt."
    warn_of_unread_splits(path.parent, of_other_splits(lists, roles), remedy)
    return Corpus("flickr-captions", _CREDIT, images, roles)


def _files(source: Path) -> list[Path]:
    paths = sorted(source.glob("[!.]*.*")) if source.is_dir() else [source]
    tokens = [path for path in paths if _TOKEN_FILE.fullmatch(path.name)]
    results = (path for path in paths if path.name.lower() == "results.csv")
    return tokens or [path for path in results if _is_as_published(path) or _is_resaved(path)]


def _is_as_published(path: Path) -> bool:
    return _RESULTS_HEADER.encode() in read_file(path)[:1000].removeprefix(BOM_UTF8).splitlines()


def _is_resaved(path: Path) -> bool:
    """Whether a spreadsheet or pandas has made a real table of results.csv."""
    if _TOKEN_FILE.fullmatch(path.name) or _is_as_published(path):
        return False
    try:
        read_table(path, _RESULTS, read_file)
    except PrimError:
        return False
    return True


def _of_lines(path: Path, collector: Collector) -> Iterator[tuple[str, ...]]:
    for number, line in enumerate(lines(read_text(path)), start=1):
        line = line.lstrip("\ufeff").strip()
        if parts := _LINE.fullmatch(line):
            yield parts.groups()
        elif line and line != _RESULTS_HEADER:
            collector.bad_text(f"{path.name} line {number}", "it is not FILE#NUMBER and a caption")


def _of_table(path: Path, collector: Collector) -> Iterator[tuple[str, ...]]:
    for row in read_table(path, _RESULTS, read_file):
        if row.fault:
            collector.bad_text(f"{path.name} {row.place}", row.fault)
        else:
            yield tuple(row.values[title] or "" for title in _TITLES)


def _listed_splits(folder: Path) -> dict[str, str]:
    """The split of each image, if there are lists of them beside the captions."""
    splits: dict[str, str] = {}
    for split, names in _SPLIT_LISTS.items():
        for path in filter(Path.is_file, (folder / name for name in names)):
            for image_id in map(_image_id, filter(str.strip, lines(read_text(path)))):
                if splits.setdefault(image_id, split) != split:
                    raise PrimError(
                        f"{path} lists {image_id!r:.80}, which is also listed for "
                        f"{splits[image_id]}. Keep it in one list."
                    )
    return splits


def _image_id(file: str) -> str:
    return re.sub(r"(?i)\.jpg$", "", file.strip())
