"""A user's own captions: a table with an image or a caption in each row."""

import posixpath
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar

from primprep.engine.ledger import Ledger
from primprep.sources import line_reader
from primprep.sources.collector import Collector
from primprep.sources.corpus import Corpus, Media, ReadOptions, as_id, id_fault
from primprep.sources.files.media import file_size
from primprep.sources.files.tars import is_image_name
from primprep.sources.line_reader import CREDIT, IMAGE_TITLES, Line, LineReader, Records
from primschema._shared.table_files import Columns
from primschema.hashing import digest

LAYOUT = line_reader.LAYOUT
recognises = line_reader.recognises

_ID_KEYS = ("id", "sentid")
_TEXT_KEYS = ("caption", "text", "raw")


def read(source: Path | Records, ledger: Ledger, options: ReadOptions) -> Corpus:
    return CaptionLines(Collector(ledger, options)).corpus(source, "jsonl", CREDIT)


class CaptionLines(LineReader):
    COLUMNS = Columns(
        {
            "media_id": ("media_id", "image_id"),
            # In a row that has "image_id", this is the caption's id.
            "id": ("id",),
            "text_id": ("text_id",),
            "image": IMAGE_TITLES,
            # The image's folder in Karpathy's files, and its whole path in open_clip's.
            "filepath": ("filepath",),
            "captions": ("caption", "captions", "text", "sentences", "sentence", "comment"),
            "boxes": ("boxes",),
            "width": ("width",),
            "height": ("height",),
        },
        required=[["captions"], ["image", "filepath", "media_id", "id"]],
        lists=("captions", "boxes"),
        ids=("media_id", "id", "text_id"),
        # It enters the items' ids, which must not change for a table that built before.
        only_if_named=("text_id",),
        numbers=("width", "height"),
    )
    BOOKKEEPING: ClassVar[Collection[str]] = ("imgid", "sentids")

    def __init__(self, collector: Collector) -> None:
        super().__init__(collector)
        self._repeats: Counter[tuple[str, str]] = Counter()

    def reject(self, where: str, reason: str) -> None:
        self._collector.bad_media(where, reason)

    def corpus(self, source: Path | Records, name: str, credit: str) -> Corpus:
        self.read_lines(source, self._collector.options)
        return Corpus(name, credit, self._collector.sorted_media(), self.roles())

    def add(self, line: Line) -> None:
        record = line.record
        if "captions" not in record:
            raise ValueError('it has no "captions"')
        raw_id = _first(record, ("media_id", "id", "image", "filepath"))
        if isinstance(path := record.get("filepath"), str):
            record["image"] = _joined(path, record.get("image"), line.folder)
        if (media_id := as_id(raw_id)) is None and not isinstance(record.get("image"), dict):
            raise ValueError(f'it needs an "id" or an "image", but {id_fault(raw_id)}')
        if not isinstance(record.get("boxes", []), list):
            raise ValueError('"boxes" is not a list')
        try:
            self.claim_file(line, "image", str(media_id))
        except ValueError as fault:
            if "media_id" in record or "id" not in record:
                raise
            raise ValueError(f'{fault} (if "id" numbers captions: --columns text_id=id)') from None
        media = self._collector.get(media_id, line.split)
        if media := media or self._collector.add_media(media_id, line.split, line.folder, None):
            self.describe_image(media, record)
            given = record["captions"]
            for caption in given if isinstance(given, list) else [given]:
                self._add_caption(media, caption, record.get("text_id"), line.extra)

    def _add_caption(
        self, media: Media, caption: object, text_id: object, extra: dict[str, Any] | None
    ) -> None:
        if isinstance(caption, dict):
            if own := self._collector.options.extra(caption, used=(*_ID_KEYS, *_TEXT_KEYS)):
                extra = (extra or {}) | own
            text_id, caption = _first(caption, _ID_KEYS), _first(caption, _TEXT_KEYS)
        words = media.id, str(caption)
        if text_id is None:
            # Derive the id from the text, so that reordering the lines changes no id.
            text_id = digest([caption, self._repeats[words]])[:12]
        self._repeats[words] += 1
        self._collector.add_text(media, media.id, text_id, caption, extra)


def _first(record: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _joined(path: str, name: object, folder: Path) -> object:
    """The image's file, given a `filepath` that is either its folder or the file itself."""
    if name is None:
        return path
    if not isinstance(name, str) or is_image_name(path) or name.startswith(f"{path}/"):
        return name
    # The images of all the folders may have been gathered in one.
    return name if file_size(folder / name) else posixpath.join(path, name)
