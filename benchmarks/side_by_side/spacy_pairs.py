"""The baseline of the text row, as a script: FLICKR_FOLDER SPACY_MODEL OUT.parquet"""

import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from multiprocessing import Pool
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import spacy

from primprep.language.plain_text import PlainText
from primprep.language.rules import find_pairs
from primprep.language.spacy import tokens_of
from primprep.language.spacy.labels import lift_adjectives

_CHUNK = 2000

Caption = tuple[str, str, str]


def captions(folder: Path) -> Iterator[Caption]:
    files = {path.stem: path.read_text() for path in folder.glob("Sentences/*.txt")}
    if not files:
        with ZipFile(folder / "annotations.zip") as archive:
            names = (name for name in archive.namelist() if re.search(r"Sentences/\d+\.txt", name))
            files = {Path(name).stem: archive.read(name).decode() for name in names}
    for image, text in files.items():
        for number, line in enumerate(text.splitlines(), start=1):
            yield image, str(number), re.sub(r"\[/EN#\S+\s([^\]]*)\]", r"\1", line)


@cache
def pipeline() -> Any:
    return spacy.load(sys.argv[2], exclude=["ner", "senter"])


def pairs(chunk: list[Caption]) -> list[dict[str, str]]:
    texts = [PlainText.of(text) for _, _, text in chunk]
    docs = pipeline().pipe(text.text for text in texts)
    return [
        {"media_id": image, "text_id": number, "modifier": pair.modifier, "noun": pair.noun}
        for (image, number, _), text, doc in zip(chunk, texts, docs, strict=True)
        for pair in find_pairs(lift_adjectives(tokens_of(doc, text)))
        if pair.nominal
    ]


if __name__ == "__main__":
    every = list(captions(Path(sys.argv[1])))
    chunks = [every[start : start + _CHUNK] for start in range(0, len(every), _CHUNK)]
    # A pool, since `nlp.pipe(n_process=...)` would send each Doc back and apply the rules serially.
    with Pool(len(os.sched_getaffinity(0))) as pool:
        rows = [row for found in pool.imap(pairs, chunks) for row in found]
    pq.write_table(pa.Table.from_pylist(rows), sys.argv[3])
