"""Read the bytes of many items in a few long reads, in the order in which they are stored."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primschema import Dataset, DatasetError
from primschema.storage import Span, Storage
from primtrain.data.layer_features import LayerFeatures

Bytes = NDArray[np.uint8]
ReadSpans = Callable[[Sequence[Span]], list[Bytes]]
Member = tuple[str, int, int]
"""A tar's name within the dataset, and the offset and size of a member."""

_GAP_BYTES = 64 << 10
"""Reading through a gap this long is quicker than making another request."""
_READ_BYTES = 16 << 20
_REMEDY = "Run `primprep verify` on the dataset, then copy or build it again."


def members_of(dataset: Dataset, samples: pa.Table, layer_columns: list[str]) -> Iterator[Member]:
    """The members that loading these rows will read."""
    tars = samples["shard"].to_pylist()
    moved = dataset.feature_tars if isinstance(dataset, LayerFeatures) else {}
    for field, names in (("features", [moved.get(tar, tar) for tar in tars]), ("boxes", tars)):
        offsets, sizes = (samples[f"{field}_{part}"].to_pylist() for part in ("offset", "size"))
        yield from (each for each in zip(names, offsets, sizes, strict=True) if each[1] is not None)
    for column in layer_columns:
        for row in samples[column].to_pylist():
            yield from ((row["tar"], each["offset"], each["size"]) for each in row["members"])


def fetch(dataset: Dataset, members: Iterable[Member], read: ReadSpans) -> Dataset:
    """A view of the dataset that serves these members from memory, with its usual checks."""
    files, runs = dataset.manifest.files, list[list[Span]]()
    for name, offset, size in sorted(set(members)):
        if name not in files or not 0 <= offset <= offset + size <= files[name].size:
            continue  # The dataset refuses it when it is asked for.
        span = Span(dataset.path(name), offset, size)
        if runs and _continues(runs[-1], span):
            runs[-1].append(span)
        else:
            runs.append([span])
    reads = [Span(run[0].path, run[0].offset, _end(run[-1]) - run[0].offset) for run in runs]
    held = {
        span: data[span.offset - run[0].offset :][: span.size]
        for run, data in zip(runs, _read(read, reads), strict=True)
        for span in run
    }
    view = copy(dataset)
    view.storage = _Held(dataset.storage, held)
    return view


def refuse_cut(dataset: Dataset, tars: Iterable[str], read: ReadSpans) -> None:
    """Ask for each tar's last byte, since a cut after its last array would not show otherwise."""
    files = dataset.manifest.files
    ends = [Span(dataset.path(name), files[name].size - 1, 1) for name in tars if name in files]
    for span, data in zip(ends, _read(read, ends), strict=True):
        if not len(data):
            raise DatasetError(f"{span.path} is cut short. {_REMEDY}")


def _read(read: ReadSpans, spans: Sequence[Span]) -> list[Bytes]:
    try:
        return read(spans)
    except FileNotFoundError as error:
        raise DatasetError(f"{error.filename} is missing. {_REMEDY}") from None


def _continues(run: list[Span], span: Span) -> bool:
    return (
        span.path == run[0].path
        and 0 <= span.offset - _end(run[-1]) <= _GAP_BYTES
        and _end(span) - run[0].offset <= _READ_BYTES
    )


def _end(span: Span) -> int:
    return span.offset + span.size


class _Held(Storage):
    """A storage whose spans have been read already."""

    def __init__(self, origin: Storage, spans: dict[Span, Bytes]) -> None:
        self.root, self._origin, self._spans = origin.root, origin, spans

    def read_spans(self, spans: Sequence[Span]) -> list[Bytes]:
        return [self._spans[span] for span in spans]

    @property
    def filesystem(self) -> Any:
        return self._origin.filesystem

    def read(self, path: str, size: int = 0) -> bytes:
        return self._origin.read(path, size)

    def chunks(self, path: str, size: int) -> Iterator[bytes]:
        return self._origin.chunks(path, size)

    def names_in(self, folder: str) -> list[str]:
        return self._origin.names_in(folder)
