"""Find the files of a dataset's images or videos, which the dataset does not hold."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from primprep.audit.contents import Contents
from primprep.engine.cache import default_cache
from primprep.engine.ledger import Ledger
from primprep.settings import AuditSettings
from primprep.sources import CorpusKind, read_corpus
from primprep.sources.corpus import Media, ReadOptions
from primprep.stages.videos import VIDEO_SUFFIXES
from primschema import PrimError

_TASKS: dict[str, CorpusKind] = {"compositions": "captions", "vqa": "vqa", "tvg": "tvg"}
_SAMPLE_PARTS = {"compositions": "coco", "vqa": "clevr", "tvg": "charades"}
_SUFFIXES = {
    "image": {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"},
    "video": set(VIDEO_SUFFIXES),
}
_COCO_NAME = re.compile(r"(?:COCO_[a-z]+\d{4}_)?(\d{12})")


def find_media_files(contents: Contents, settings: AuditSettings) -> dict[str, Path]:
    """By media id, those that are present. There are none if nothing says where to look."""
    wanted = _texts_by_media(contents)
    medium = contents.medium
    folder, misplaced = settings.images, settings.videos
    if medium == "video":
        folder, misplaced = misplaced, folder
    if misplaced:
        raise PrimError(f"This dataset is of {medium}s. Name their folder with --{medium}s.")
    if folder and not folder.is_dir():
        raise PrimError(f"--{medium}s {folder} is not a folder.")

    if settings.source:
        records = _records(settings.source, folder, contents, wanted)
        if not records:
            raise PrimError(
                f"{settings.source} is not the source of this dataset: none of its {medium}s has "
                f"the same id and text. Give the {contents.manifest.corpus} corpus that was built."
            )
        files = _files_of(records, folder, medium)
    elif folder:
        named = _by_name(folder, medium)
        files = {id_: named[id_] for id_ in wanted if id_ in named}
    else:
        return _of_the_sample(contents, wanted, settings.cache or default_cache())
    if not files:
        raise PrimError(
            f"{folder or settings.source} holds none of this dataset's {medium}s. Give both "
            f"--source and --{medium}s, as in the build."
        )
    return files


def _texts_by_media(contents: Contents) -> dict[str, set[str]]:
    """One from each split: CLOSURE asks about CLEVR's images, but need not lie in the source."""
    texts = defaultdict(set)
    for media in contents.media.values():
        for media_id, item in media.items():
            texts[media_id].add(item["text"])
    return dict(texts)


def _records(
    source: Path, folder: Path | None, contents: Contents, wanted: Mapping[str, set[str]]
) -> list[Media]:
    """An id alone does not show that a record is the one built: it must have its text too."""
    edition = re.fullmatch(r"coco(\d{4})", contents.manifest.corpus)
    options = ReadOptions(
        images=folder and folder.resolve(), year=int(edition[1]) if edition else None, boxes="skip"
    )
    corpus = read_corpus(source, Ledger(), options, _TASKS[contents.manifest.task])
    return [
        media
        for media in corpus.media
        if media.id in wanted and any(t.text in wanted[media.id] for t in media.texts)
    ]


def _of_the_sample(
    contents: Contents, wanted: Mapping[str, set[str]], cache: Path
) -> dict[str, Path]:
    """Every generated world has the same ids, so only one with all the same texts will do."""
    if contents.manifest.corpus == "sample":
        worlds = cache.glob(f"sample/*/{_SAMPLE_PARTS[contents.manifest.task]}")
        for world in sorted(worlds, key=lambda folder: -folder.stat().st_mtime):
            try:
                records = _records(world, None, contents, wanted)
            except PrimError:
                continue
            if len(records) == len(wanted):
                return _files_of(records, None, contents.medium)
    return {}


def _files_of(records: list[Media], folder: Path | None, medium: str) -> dict[str, Path]:
    # Corpora of videos name no files.
    roots = {folder or media.folder for media in records if not media.file}
    named = {id_: path for root in sorted(roots) for id_, path in _by_name(root, medium).items()}
    files = {}
    for media in records:
        if media.file:
            root = folder.resolve() if folder and medium == "video" else media.folder
            path = Path(os.path.normpath(root / media.file.replace("\\", "/")))
            if path.is_relative_to(root) and os.path.isfile(path):  # noqa: PTH113 (long names)
                files[media.id] = path
        elif media.id in named:
            files[media.id] = named[media.id]
    return files


def _by_name(root: Path, medium: str) -> dict[str, Path]:
    """The files below `root`, by each id that one alone of them could have."""
    found = defaultdict(set)
    for folder, _, names in os.walk(root, followlinks=True):
        for path in (Path(folder, name) for name in names):
            if path.suffix.lower() in _SUFFIXES[medium] and path.is_file():
                for media_id in _possible_ids(path):
                    found[media_id].add(path)
    return {media_id: paths.pop() for media_id, paths in found.items() if len(paths) == 1}


def _possible_ids(path: Path) -> Iterator[str]:
    yield from (path.name, path.stem, path.stem.removeprefix("v_"), f"v_{path.stem}")
    if coco := _COCO_NAME.fullmatch(path.stem):
        yield str(int(coco[1]))
