"""WebDataset tars, as img2dataset writes them: KEY.jpg, with its caption in KEY.txt or KEY.json."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from primprep.engine.ledger import Ledger
from primprep.sources.captions.jsonl import CaptionLines
from primprep.sources.collector import Collector
from primprep.sources.corpus import Corpus, ReadOptions
from primprep.sources.files.split_names import name_splits, split_in
from primprep.sources.files.tables import SplitTable, TableFile
from primprep.sources.files.tars import Span, is_image_name, tar_files, walk_tar
from primprep.sources.line_reader import CREDIT
from primschema._shared.decoding import decode
from primschema._shared.table_files import Columns, Table, parse_record
from primschema._shared.table_files.table import Entry
from primschema.errors import PrimError

LAYOUT = "WebDataset tars, as from img2dataset (KEY.jpg with KEY.txt or KEY.json)"

_FILES_PEEKED_AT = 50
_MAX_TEXT_BYTES = 1 << 20

_Sample = dict[str, tuple[str, Span]]
"""The name and place of each of a sample's files, by extension."""


def recognises(source: Path) -> bool:
    for file in _tars(source):
        files: list[tuple[str, Span]] = []
        with suppress(PrimError):  # Reading it will say what is wrong.
            files += islice(walk_tar(file.path), _FILES_PEEKED_AT)
        samples = _samples(files).values()
        if any(_images(sample) and sample.keys() & {"txt", "json"} for sample in samples):
            return True
    return False


def read(source: Path, ledger: Ledger, options: ReadOptions) -> Corpus:
    return _TarSamples(Collector(ledger, options)).corpus(source, "webdataset", CREDIT)


class _TarSamples(CaptionLines):
    BOOKKEEPING = (
        *("key", "url", "status", "error_message", "exif"),
        *("original_width", "original_height", "md5", "sha256", "sha512"),
    )

    def tables(self, source: Path, columns: Columns) -> list[SplitTable]:
        files = _tars(source)
        splits = name_splits([file.stem for file in files], named_tests=False)
        return [
            SplitTable(file, split, Table(_entries(file.path, split), columns))
            for file, split in zip(files, splits, strict=True)
        ]


def _tars(source: Path) -> list[TableFile]:
    if not source.is_dir():
        return [TableFile(source)] if source.suffix == ".tar" else []
    folders = [path.name for path in source.glob("*/") if split_in(path.name)]
    return [
        TableFile(path, folder)
        for folder in ("", *sorted(folders))
        for path in sorted((source / folder).glob("[!.]*.tar"))
    ]


def _samples(files: Iterable[tuple[str, Span]]) -> dict[str, _Sample]:
    """As in WebDataset, a sample's key ends at the first dot of a file's name."""
    samples: dict[str, _Sample] = defaultdict(dict)
    for name, span in files:
        folder, base = posixpath.split(name)
        key, _, extension = base.partition(".")
        if key:
            samples[posixpath.join(folder, key)][extension.lower()] = name, span
    return samples


def _images(sample: _Sample) -> list[str]:
    return [name for name, _ in sample.values() if is_image_name(name)]


def _entries(tar: Path, split: str | None) -> Iterator[Entry]:
    for key, sample in _samples(tar_files(tar).items()).items():
        try:
            record = _record(tar, sample)
        except (ValueError, PrimError) as fault:
            yield f"sample {key}", ValueError(str(fault))
        else:
            # Each split's download numbers its samples from 0.
            yield f"sample {key}", record | {"media_id": f"{split}/{key}" if split else key}


def _record(tar: Path, sample: _Sample) -> dict[str, Any]:
    if len(images := _images(sample)) != 1:
        raise ValueError(f"it has {len(images)} images, and not one")
    record = parse_record(_text(*sample["json"])) if "json" in sample else {}
    if isinstance(record, ValueError):
        raise record
    if "txt" in sample:
        record["caption"] = _text(*sample["txt"]).strip()
    return record | {"file_name": f"{tar.name}/{images[0]}"}


def _text(name: str, span: Span) -> str:
    if span.size > _MAX_TEXT_BYTES:
        raise ValueError(f"{name} is over the limit of {_MAX_TEXT_BYTES:,} bytes")
    return decode(span.read(), name)
