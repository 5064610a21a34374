"""Flickr8k's and Flickr30k's own captions: a .token file, or Kaggle's results.csv."""

import re
from codecs import BOM_UTF8
from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.sources.captions.flickr import image_folder
from primprep.sources.collector import Collector
from primprep.sources.corpus import Corpus, ReadOptions, exclude_media
from primprep.sources.files import lines, read_text
from primprep.sources.files.unpacking import read_file
from primschema.errors import PrimError

LAYOUT = "Flickr captions (NAME.token, NAME.token.txt or results.csv)"

_CREDIT = (
    "Flickr8k (Hodosh et al. 2013) or Flickr30k (Young et al. 2014), for non-commercial research "
    "and education only."
)
_TOKEN_FILE = re.compile(r".*(?<!\.lemma)\.token(\.txt)?(\.gz)?", re.IGNORECASE)
# This is no CSV: nothing is quoted, and one published line lacks its second bar.
_RESULTS_HEADER = "image_name| comment_number| comment"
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
    for number, line in enumerate(lines(read_text(path)), start=1):
        line = line.lstrip("\ufeff").strip()
        if not line or line == _RESULTS_HEADER:
            continue
        if not (parts := _LINE.fullmatch(line)):
            collector.bad_text(f"{path.name} line {number}", "it is not FILE#NUMBER and a caption")
            continue
        file, text_id, caption = parts.groups()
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
    return Corpus("flickr-captions", _CREDIT, images, roles)


def _files(source: Path) -> list[Path]:
    paths = sorted(source.glob("[!.]*.*")) if source.is_dir() else [source]
    tokens = [path for path in paths if _TOKEN_FILE.fullmatch(path.name)]
    # Once a spreadsheet has saved it, results.csv is a table like any other.
    results = (path for path in paths if path.name.lower() == "results.csv")
    return tokens or [path for path in results if _has_published_header(path)]


def _has_published_header(path: Path) -> bool:
    return _RESULTS_HEADER.encode() in read_file(path)[:1000].removeprefix(BOM_UTF8).splitlines()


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
