"""Corpora of captioned images. A new one is a module like these, and a line in READERS."""

from pathlib import Path
from typing import Protocol

from primprep.engine.ledger import Ledger
from primprep.sources import coco, flickr, jsonl
from primprep.sources.corpus import Collector, Corpus, ReadOptions
from primschema.errors import PrimError


class Reader(Protocol):
    LAYOUT: str

    def recognises(self, source: Path) -> bool: ...

    def read(self, source: Path, collector: Collector, options: ReadOptions) -> Corpus: ...


READERS: dict[str, Reader] = {"coco": coco, "flickr": flickr, "jsonl": jsonl}


def recognise(source: Path) -> tuple[str, Path]:
    """A source's layout and its root: the source itself, or a folder in it named for a layout."""
    source = source.resolve()
    if not source.exists():
        raise PrimError(f"The source {source} does not exist.")
    for name, reader in READERS.items():
        if reader.recognises(source):
            return name, source
    for name, reader in READERS.items():
        if (source / name).is_dir() and reader.recognises(source / name):
            return name, source / name
    layouts = "".join(f"\n  {reader.LAYOUT}" for reader in READERS.values())
    raise PrimError(f"{source} is in none of the layouts that primprep reads:{layouts}")


def read_corpus(source: Path, ledger: Ledger, options: ReadOptions | None = None) -> Corpus:
    layout, root = recognise(source)
    return READERS[layout].read(root, Collector(ledger), options or ReadOptions())
