"""A user's own captions: a table with an image or a caption in each row."""

from collections import Counter
from pathlib import Path
from typing import Any

from primprep.engine.ledger import Ledger
from primprep.sources import line_reader
from primprep.sources.collector import Collector
from primprep.sources.corpus import Corpus, Media, ReadOptions, as_id
from primprep.sources.line_reader import CREDIT, Line, LineReader, Records
from primschema._shared.table_files import Columns
from primschema.hashing import digest

LAYOUT = line_reader.LAYOUT
recognises = line_reader.recognises


def read(source: Path | Records, ledger: Ledger, options: ReadOptions) -> Corpus:
    collector = Collector(ledger, options)
    reader = _CaptionLines(collector)
    reader.read_lines(source, options)
    return Corpus("jsonl", CREDIT, collector.sorted_media(), reader.roles())


class _CaptionLines(LineReader):
    COLUMNS = Columns(
        {
            "media_id": ("media_id", "image_id"),
            # In a row that has "image_id", this is the caption's id.
            "id": ("id",),
            "image": ("file_name", "image"),
            "captions": ("caption", "captions", "text"),
            "boxes": ("boxes",),
            "width": ("width",),
            "height": ("height",),
        },
        required=[["captions"], ["image", "media_id", "id"]],
        lists=("captions", "boxes"),
        numbers=("width", "height"),
    )

    def __init__(self, collector: Collector) -> None:
        super().__init__(collector)
        self._repeats: Counter[tuple[str, str]] = Counter()

    def reject(self, where: str, reason: str) -> None:
        self._collector.bad_media(where, reason)

    def add(self, line: Line) -> None:
        record = line.record
        if "captions" not in record:
            raise ValueError('it has no "captions"')
        media_id = as_id(record.get("media_id", record.get("id", record.get("image"))))
        if media_id is None:
            raise ValueError('it needs an "id" or an "image", as a string or a whole number')
        if not isinstance(record.get("boxes", []), list):
            raise ValueError('"boxes" is not a list')
        self.claim_file(record.get("image"), media_id)
        media = self._collector.get(media_id, line.split)
        if media := media or self._collector.add_media(media_id, line.split, line.folder, None):
            self.describe_image(media, record)
            given = record["captions"]
            for caption in given if isinstance(given, list) else [given]:
                self._add_caption(media, caption, line.extra)

    def _add_caption(self, media: Media, caption: object, extra: dict[str, Any] | None) -> None:
        text_id = None
        if isinstance(caption, dict):
            if own := self._collector.options.extra(caption, used=("id", "text", "caption")):
                extra = (extra or {}) | own
            text_id, caption = caption.get("id"), caption.get("text", caption.get("caption"))
        words = media.id, str(caption)
        if text_id is None:
            # Derive the id from the text, so that reordering the lines changes no id.
            text_id = digest([caption, self._repeats[words]])[:12]
        self._repeats[words] += 1
        self._collector.add_text(media, media.id, text_id, caption, extra)
