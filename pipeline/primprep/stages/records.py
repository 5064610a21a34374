"""Run a user's filter or stage on each record."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from primprep.engine.stage import Stage
from primprep.parts.arrays import without_tensors
from primprep.parts.part import LoadedPart, Part, Role
from primprep.sources.corpus import Media, Text, as_record, media_record
from primprep.sources.files.media import MediaFile
from primprep.stages.images import Image
from primprep.vision.images import decode_rgb
from primschema.hashing import digest

FILTER = Role("filter", "primprep.filters")
STAGE = Role("stage", "primprep.stages")
RESULT = "result"
"""The one column of these stages' cache entries."""


class TextRow(NamedTuple):
    media: Media
    text: Text
    media_digest: str

    def identity(self) -> str:
        return digest([self.media_digest, self.text])

    def record(self) -> dict[str, Any]:
        return as_record(self.media, self.text)

    def __str__(self) -> str:
        return _describe(self.record())


class MediaRow(NamedTuple):
    media: Media
    file: Image | MediaFile

    def identity(self) -> str:
        if isinstance(self.file, Image):
            return digest([media_record(self.media), self.file.file.digest, self.file.orientation])
        return digest([media_record(self.media), self.file.digest])

    def record(self) -> dict[str, Any]:
        if isinstance(self.file, Image):
            picture = decode_rgb(self.file.file.read(), self.file.orientation)
            return media_record(self.media) | {"path": self.file.file.path, "image": picture}
        self.file.check()
        return media_record(self.media) | {"path": self.file.path}

    def __str__(self) -> str:
        file = self.file.file if isinstance(self.file, Image) else self.file
        return _describe(media_record(self.media) | {"path": str(file.path)})


def text_rows(media: Iterable[Media]) -> Iterator[TextRow]:
    for record in media:
        shared = digest([media_record(record), record.split])
        for text in record.texts:
            yield TextRow(record, text, shared)


def filter_stage(part: Part) -> Stage[TextRow]:
    return Stage("filter", 1, _filter, TextRow.identity, 2000, part.backend(unchanged))


def text_stage(part: Part) -> Stage[TextRow]:
    return Stage(stage_name(part), 1, _columns, TextRow.identity, 500, part.backend(unchanged))


def media_stage(part: Part) -> Stage[MediaRow]:
    return Stage(stage_name(part), 1, _columns, MediaRow.identity, 32, part.backend(unchanged))


def stage_name(part: Part) -> str:
    """It names a folder of the cache."""
    return "stage-" + re.sub(r"\W", "", part.name.rpartition(":")[2])


def unchanged(part: LoadedPart) -> LoadedPart:
    return part


def _filter(rows: list[TextRow], part: LoadedPart) -> pa.Table:
    verdicts = [part.call(_storable, row.record()) for row in rows]
    for verdict in verdicts:
        # A missing `return`, or a pair such as (False, "too long"), must not pass for an answer.
        if not isinstance(verdict, int) or verdict not in (0, 1):
            raise part.wrong_result(f"gave {verdict!r:.200}. It must give True or False.")
    return pa.table({RESULT: list(map(bool, verdicts))})


def _columns(rows: list[TextRow] | list[MediaRow], part: LoadedPart) -> pa.Table:
    results = [part.call(_storable, row.record()) for row in rows]
    for result in results:
        if not isinstance(result, dict) or not all(isinstance(key, str) for key in result):
            raise part.wrong_result(f"gave {result!r:.200}. It must give a dict of columns.")
    try:
        return pa.table({RESULT: pa.array(results)})
    except (pa.ArrowException, OverflowError, ValueError) as error:
        raise part.wrong_result(
            f"gave values that cannot be stored as columns, each of one type: {error}"
        ) from None


def _storable(value: Any) -> Any:
    """A copy that Arrow can convert. It takes arrays of one dimension only, and no float16."""
    value = without_tensors(value)
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biuf":
        return value.astype(np.float32 if value.dtype == np.float16 else value.dtype)
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        return value.item()
    if isinstance(value, np.ndarray | list | tuple):
        return list(map(_storable, value))
    if isinstance(value, Mapping):
        return {key: _storable(each) for key, each in value.items()}
    return value


def _describe(record: dict[str, Any]) -> str:
    """Boxes go last, since a long message is cut short."""
    boxes = record.pop("boxes")
    return repr(record | {"boxes": boxes})
