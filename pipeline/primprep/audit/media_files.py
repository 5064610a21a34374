"""Find the files of a dataset's images or videos in its source."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from primprep.audit.contents import first_rows, tuples
from primprep.engine.cache import default_cache
from primprep.engine.ledger import Ledger
from primprep.sources import UnknownLayoutError, read_corpus
from primprep.sources.corpus import Media, ReadOptions
from primprep.sources.files.media import file_size, path_of
from primprep.tasks import TASKS
from primschema import Dataset, PrimError
from primschema.display.pictures import files_by_id, possible_ids
from primschema.tasks import Medium

_Boxes = Literal["optional", "skip"]


def find_media_files(
    dataset: Dataset,
    source: Path | None = None,
    images: Path | None = None,
    videos: Path | None = None,
    cache: Path | None = None,
) -> dict[str, Path]:
    """The files that are present, by media id. The arguments are those of `AuditSettings`."""
    medium = dataset.task.medium
    folder, misplaced = (videos, images) if medium == "video" else (images, videos)
    if misplaced:
        raise PrimError(f"This dataset is of {medium}s. Name their folder with `{medium}s=`.")
    if folder and not folder.is_dir():
        raise PrimError(f"{folder}, given as `{medium}s=`, is not a folder.")

    readable = _is_readable(dataset)
    records = _records_in(source, dataset, folder) if source and readable else None
    if records is not None:
        files = files_of(records, folder, medium)
    elif root := folder or source:
        if root.is_file() and not readable:  # Its records name the files from its folder.
            root = root.parent
        files = _files_below(root.resolve(), dataset)
    elif readable and dataset.manifest.corpus == "sample":
        return _files_of_sample(dataset, cache or default_cache())
    else:
        return {}
    if not files:
        raise PrimError(
            f"{folder or source} holds none of this dataset's {medium}s. Give both `source=` and "
            f"`{medium}s=`, as in the build."
        )
    return files


def source_records(dataset: Dataset, source: Path | None) -> list[Media] | None:
    """The dataset's records as its corpus has them, with their boxes, if that can be read."""
    return (
        _records_in(source, dataset, None, "optional") if source and _is_readable(dataset) else None
    )


def _is_readable(dataset: Dataset) -> bool:
    """A user's own task or reader is not here to read its source."""
    return dataset.manifest.task in TASKS and "reader" not in dataset.manifest.models


def _records_in(
    source: Path, dataset: Dataset, folder: Path | None, boxes: _Boxes = "skip"
) -> list[Media] | None:
    """None for a folder in the layout of no corpus, which should then hold the files itself."""
    try:
        records = _records(dataset, source, folder, _texts_by_media(dataset), boxes)
    except UnknownLayoutError:
        return None
    if not records:
        raise PrimError(
            f"{source} is not the source of this dataset: none of its {dataset.task.medium}s has "
            f"the same id and text. Give the {dataset.manifest.corpus} corpus that was built."
        )
    return records


def _files_below(root: Path, dataset: Dataset) -> dict[str, Path]:
    """Find each file by the name that the dataset recorded, or by its id if it has no other."""
    rows = [
        row for split in dataset.splits for row in tuples(dataset.media(split), "media_id", "file")
    ]
    medium = dataset.task.medium
    files = files_of([Media(id_, "", root, file, None) for id_, file in rows if file], None, medium)
    absent = {id_: file for id_, file in rows if id_ not in files}
    named = files_by_id(root, medium) if absent else {}
    return files | {id_: path for id_, file in absent.items() if (path := _moved(id_, file, named))}


def _moved(media_id: str, file: str | None, named: Mapping[str, Path]) -> Path | None:
    """If the image with the id 3 was 4.jpg, then 3.jpg is another image."""
    recorded = Path((file or "").replace("\\", "/"))
    if not file or media_id in possible_ids(recorded):
        return named.get(media_id)
    path = named.get(recorded.name)
    return path if path and path.parts[-len(recorded.parts) :] == recorded.parts else None


def _texts_by_media(dataset: Dataset) -> dict[str, set[str]]:
    """One text from each split that has the image or video.

    A split's texts may be absent from the source: CLOSURE has its own questions on CLEVR's images.
    """
    texts = defaultdict(set)
    for split in dataset.splits:
        items = dataset.items(split, ["media_id", "text"])
        for media_id, text in tuples(items.take(first_rows(items, "media_id")), "media_id", "text"):
            texts[media_id].add(text)
    return dict(texts)


def _records(
    dataset: Dataset,
    source: Path,
    folder: Path | None,
    texts: Mapping[str, set[str]],
    boxes: _Boxes = "skip",
) -> list[Media]:
    """The source's records that are in the dataset. Corpora reuse ids, so a text must match too."""
    edition = re.fullmatch(r"coco(\d{4})", dataset.manifest.corpus)
    columns: Any = dataset.manifest.settings.get("columns", [])
    options = ReadOptions(
        images=folder and folder.resolve(),
        year=int(edition[1]) if edition else None,
        boxes=boxes,
        columns=columns,
        keep_shared_files=True,
    )
    corpus = read_corpus(source, Ledger(), options, TASKS[dataset.manifest.task].corpus)
    return [
        media
        for media in corpus.media
        if media.id in texts and any(text.text in texts[media.id] for text in media.texts)
    ]


def _files_of_sample(dataset: Dataset, cache: Path) -> dict[str, Path]:
    """Look in the cache's generated samples. They share their ids, so every text must match."""
    texts = _texts_by_media(dataset)
    for world in sorted(cache.glob("sample/*/"), key=lambda folder: -folder.stat().st_mtime):
        try:
            records = _records(dataset, world, None, texts)
        except PrimError:
            continue
        if len(records) == len(texts):
            return files_of(records, None, dataset.task.medium)
    return {}


def files_of(records: list[Media], folder: Path | None, medium: Medium) -> dict[str, Path]:
    """The files of these records that are present, by media id."""
    # Video corpora give ids but no file names, so those files are found by name.
    roots = {folder or media.folder for media in records if not media.file}
    named = {id_: path for root in sorted(roots) for id_, path in files_by_id(root, medium).items()}
    files = {}
    for media in records:
        if media.file:
            root = folder.resolve() if folder and medium == "video" else media.folder
            path = path_of(replace(media, folder=root))
            if path.is_relative_to(root) and file_size(path) is not None:
                files[media.id] = path
        elif media.id in named:
            files[media.id] = named[media.id]
    return files
