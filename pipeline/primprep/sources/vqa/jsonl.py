"""A user's own questions: a table with one in each row."""

from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.sources import line_reader
from primprep.sources.corpus import Corpus, ReadOptions, as_id
from primprep.sources.labelled import LabelledCollector
from primprep.sources.line_reader import CREDIT, IMAGE_TITLES, LabelledLineReader, Line, Records
from primschema._shared.table_files import Columns

LAYOUT = line_reader.LAYOUT
recognises = line_reader.recognises


def read(source: Path | Records, ledger: Ledger, options: ReadOptions) -> Corpus:
    reader = _QuestionLines(LabelledCollector(ledger))
    reader.read_lines(source, options)
    return reader.collector.corpus("jsonl", CREDIT, reader.roles())


class _QuestionLines(LabelledLineReader):
    COLUMNS = Columns(
        {
            "id": ("question_id", "id"),
            "media_id": ("image_id", "media_id"),
            "image": ("image", *IMAGE_TITLES, "filepath"),
            "question": ("question", "text"),
            "answers": ("answers", "answer"),
            "family": ("family",),
            "boxes": ("boxes",),
            "width": ("width",),
            "height": ("height",),
        },
        required=[["question"], ["image", "media_id"]],
        lists=("answers", "boxes"),
        ids=("id", "media_id"),
        numbers=("width", "height"),
    )

    def add(self, line: Line) -> None:
        record = line.record
        media = self.media(line, "image")
        self.describe_image(media, record)
        self.collector.add_question(
            media,
            line.where,
            line.split,
            record.get("question"),
            record.get("answers"),
            raw_id=record.get("id"),
            family=as_id(record.get("family")),
            extra=line.extra,
        )
