"""A user's own queries: a table with one in each row."""

from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.sources import line_reader
from primprep.sources.corpus import Corpus, ReadOptions
from primprep.sources.labelled import LabelledCollector, as_duration
from primprep.sources.line_reader import CREDIT, LabelledLineReader, Line, Records
from primschema._shared.table_files import Columns

LAYOUT = line_reader.LAYOUT
recognises = line_reader.recognises


def read(source: Path | Records, ledger: Ledger, options: ReadOptions) -> Corpus:
    reader = _QueryLines(LabelledCollector(ledger))
    reader.read_lines(source, options)
    return reader.collector.corpus("jsonl", CREDIT, reader.roles())


class _QueryLines(LabelledLineReader):
    COLUMNS = Columns(
        {
            "id": ("query_id", "qid", "id"),
            "media_id": ("video_id", "vid", "media_id"),
            "video": ("video", "file_name"),
            "query": ("query", "sentence", "text"),
            "start": ("start",),
            "end": ("end",),
            "moment": ("moment", "timestamp"),
            "duration": ("duration",),
        },
        required=[["query"], ["media_id", "video"]],
        lists=("moment",),
        numbers=("start", "end", "duration"),
    )

    def add(self, line: Line) -> None:
        record = line.record
        media = self.media(line, "video")
        file, duration = record.get("video") or None, as_duration(record.get("duration"))
        if any(
            new and old and new != old
            for new, old in [(file, media.file), (duration, media.duration)]
        ):
            raise ValueError(f"video {media.id} has another file or duration on an earlier line")
        media.file, media.duration = media.file or file, media.duration or duration
        if "moment" in record and record.keys() & {"start", "end"}:
            raise ValueError('it has both "moment" and "start" or "end"')
        times = record.get("moment", [record.get("start"), record.get("end")])
        self.collector.add_query(
            media,
            line.where,
            line.split,
            record.get("query"),
            times,
            raw_id=record.get("id"),
            extra=line.extra,
        )
