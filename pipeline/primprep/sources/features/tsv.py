"""Bottom-up-attention TSV: a line for each image, with its arrays as base64 of float32."""

import base64
import codecs
import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import xxhash

from primprep.sources.features.arrays import Array, FeatureFault, Imported, checked
from primprep.sources.features.containers import faults_are_fatal
from primprep.sources.features.files import FeatureFile
from primprep.sources.features.store import FeatureRef, Index
from primschema._shared.console import progress, warn
from primschema._shared.text import printable

MAX_LINE_BYTES = 256 << 20
_BUFFER_BYTES = 1 << 20
_LONGEST_ID = 4096
_MOST_COLUMNS = 32
_IDS_SHOWN = 10
_ORIGINAL = ("image_id", "image_w", "image_h", "num_boxes", "boxes", "features")
# LXMERT puts the height first.
_LXMERT = (
    *("image_id", "image_h", "image_w", "objects_id", "objects_conf", "attrs_id", "attrs_conf"),
    *("num_boxes", "boxes", "features"),
)
_COLUMNS = {len(columns): columns for columns in (_ORIGINAL, _LXMERT)}


@dataclass(frozen=True, slots=True)
class _Line:
    columns: tuple[str, ...]
    offset: int
    length: int

    def __call__(self, file: FeatureFile) -> Imported:
        return _parse(self.columns, self.content(file))

    def content(self, file: FeatureFile) -> bytes:
        with file.path.open("rb") as stream:
            stream.seek(self.offset)
            return _content(stream.read(self.length))


def index(files: list[FeatureFile]) -> Index:
    found = Index([], {})
    with progress("features, bytes", sum(file.size for file in files)) as advance:
        for file in files:
            with faults_are_fatal(file.path):
                _index_file(file, found, advance)
    return found._replace(refs=_without_cut_repeats(found.refs))


def _without_cut_repeats(refs: list[FeatureRef]) -> list[FeatureRef]:
    """An extraction that was interrupted and resumed leaves a cut line, and then the whole one."""
    by_key = defaultdict(list)
    for ref in refs:
        by_key[ref.key].append(ref)
    cut: set[FeatureRef] = set()
    for repeats in by_key.values():
        if len({ref.identity for ref in repeats}) > 1:
            cut.update(_cut_lines(repeats))
    if cut:
        keys = sorted({ref.key for ref in cut})
        warn(
            f"`features=` has a line that was cut short, and also a whole one, which is used, for "
            f"{len(keys):,} of its images: {printable(', '.join(keys[:_IDS_SHOWN]), 200)}."
        )
    return [ref for ref in refs if ref not in cut]


def _cut_lines(repeats: list[FeatureRef]) -> list[FeatureRef]:
    """The lines that are shorter than a sound one, and either begin it or cannot be read."""
    contents = {ref: cast(_Line, ref.load).content(ref.file) for ref in repeats}
    sound = [contents[ref] for ref in repeats if _is_sound(ref)]
    return [
        ref
        for ref, content in contents.items()
        if any(
            len(content) < len(whole) and (content not in sound or whole.startswith(content))
            for whole in sound
        )
    ]


def _is_sound(ref: FeatureRef) -> bool:
    try:
        ref.read()
    except FeatureFault:
        return False
    return True


def _index_file(file: FeatureFile, found: Index, advance: Callable[[int], None]) -> None:
    """One pass gives the file's digest, and each line's place and digest."""
    sha256, offset = hashlib.sha256(), 0
    columns: tuple[str, ...] = ()
    with file.path.open("rb", buffering=_BUFFER_BYTES) as stream:
        for number, line in enumerate(iter(partial(stream.readline, MAX_LINE_BYTES), b""), 1):
            if len(line) == MAX_LINE_BYTES:
                raise FeatureFault(f"line {number} is over the limit of {MAX_LINE_BYTES:,} bytes")
            sha256.update(line)
            if content := _content(line):
                starts = content[:_LONGEST_ID].split(b"\t", _MOST_COLUMNS)[:_MOST_COLUMNS]
                is_header = any(_column_name(_text(field)) == "image_id" for field in starts)
                if is_header or not columns:
                    columns = _columns(content, is_header, number)
                if not is_header:
                    identity = xxhash.xxh3_128(str(columns).encode())
                    identity.update(content)
                    key = _key(content, columns.index("image_id"))
                    load = _Line(columns, offset, len(line))
                    found.refs.append(FeatureRef(key, identity.hexdigest(), file, load))
            offset += len(line)
            advance(len(line))
    found.digests[file] = sha256.hexdigest()


def _content(line: bytes) -> bytes:
    # A tab at the start stays, as pandas gives its index no title.
    return line.removeprefix(codecs.BOM_UTF8).rstrip().lstrip(b" \r")


def _key(content: bytes, column: int) -> str:
    fields = content.split(b"\t", column + 1)
    return _text(fields[column][:_LONGEST_ID]) if column < len(fields) else ""


def _text(field: bytes) -> str:
    return field.decode(errors="replace").strip('" ')


def _column_name(title: str) -> str:
    return title.lower().replace("img_", "image_")


def _columns(first_line: bytes, is_header: bool, number: int) -> tuple[str, ...]:
    if b"\0" in first_line or b"\r" in first_line:
        raise FeatureFault("it is not UTF-8 text with LF or CRLF line ends")
    fields = first_line.split(b"\t")
    if is_header:
        names = tuple(_column_name(_text(name)) for name in fields)
        if missing := [name for name in _ORIGINAL if name not in names]:
            raise FeatureFault(f"its header has no {', '.join(missing)}")
        return names
    if len(fields) not in _COLUMNS:
        raise FeatureFault(
            f"line {number} has {len(fields)} columns, where bottom-up-attention has "
            f"{len(_ORIGINAL)} and LXMERT {len(_LXMERT)}"
        )
    return _COLUMNS[len(fields)]


def _parse(columns: tuple[str, ...], content: bytes) -> Imported:
    fields = content.split(b"\t")
    if len(fields) != len(columns):
        raise FeatureFault(f"its line has {len(fields)} columns, not {len(columns)}")
    row = {name: field.strip(b'" ') for name, field in zip(columns, fields, strict=True)}
    count = row["num_boxes"]
    if not count.isdigit() or len(count) > 9 or not int(count):
        raise FeatureFault(f"num_boxes is {_text(count)!r:.40}")
    features, boxes = (_decode(row[name], name, int(count)) for name in ("features", "boxes"))
    return checked(features, boxes, (_text(row["image_w"]), _text(row["image_h"])))


def _decode(field: bytes, name: str, rows: int) -> Array:
    # Under Python 3 the original script writes the repr of its bytes.
    if field.startswith(b"b'"):
        field = field[2:].removesuffix(b"'")
    try:
        return np.frombuffer(base64.b64decode(field, validate=True), "<f4").reshape(rows, -1)
    except ValueError:
        raise FeatureFault(f"the {name} are not base64 of {rows} rows of float32") from None
