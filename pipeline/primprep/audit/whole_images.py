"""Find duplicate images by their whole-image features (row 0), which do not depend on boxes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from primprep.audit.contents import Contents
from primschema import Dataset, DatasetError
from primschema._shared.console import progress
from primschema.storage import Span
from primschema.tables import Item

# An image's features vary with its batch, by up to a part in a thousand in half precision.
_TOLERANCE = 0.004
# A random projection keeps distances well enough, and takes little memory.
_SKETCH_WIDTH = 32
_ROWS_IN_A_READ = 1000


def matching_whole_images(contents: Contents) -> Iterator[list[tuple[str, str]]]:
    """Groups of (split, media id): an image outside train, then one match from each other split."""
    stored = {
        (split, media_id): item
        for split, media in contents.media.items()
        for media_id, item in media.items()
        if item["row_count"]
    }
    sketches = _sketches(contents.dataset, list(stored.values()))
    # Once they are sorted by one coordinate, a sketch's neighbours lie in a narrow window.
    order = np.argsort(sketches[:, 0])
    unsorted = list(stored)
    sketches, places = sketches[order], [unsorted[row] for row in order]
    _, splits = np.unique([split for split, _ in places], return_inverse=True)
    reach = _TOLERANCE * np.linalg.norm(sketches, axis=1)
    starts = np.searchsorted(sketches[:, 0], sketches[:, 0] - reach, "left")
    ends = np.searchsorted(sketches[:, 0], sketches[:, 0] + reach, "right")
    for row, place in enumerate(places):
        if place[0] != "train":
            window = slice(starts[row], ends[row])
            near = starts[row] + np.flatnonzero(
                np.abs(sketches[window, 1] - sketches[row, 1]) <= reach[row]
            )
            near = near[np.linalg.norm(sketches[near] - sketches[row], axis=1) <= reach[row]]
            near = near[splits[near] != splits[row]]
            if len(near):
                _, firsts = np.unique(splits[near], return_index=True)
                yield [place, *(places[other] for other in near[firsts])]


def _sketches(dataset: Dataset, items: list[Item]) -> NDArray[np.float32]:
    width = dataset.manifest.feature_dim
    projection = np.random.default_rng(0).standard_normal((width, _SKETCH_WIDTH), np.float32)
    sketches = np.empty((len(items), _SKETCH_WIDTH), np.float32)
    with progress("whole images", len(items)) as advance:
        for first in range(0, len(items), _ROWS_IN_A_READ):
            batch = items[first : first + _ROWS_IN_A_READ]
            sketches[first : first + len(batch)] = _first_rows(dataset, batch) @ projection
            advance(len(batch))
    return sketches


def _first_rows(dataset: Dataset, items: list[Item]) -> NDArray[np.float32]:
    """Row 0 of each item. Only its bytes are read, since the dataset may be remote."""
    size = dataset.manifest.feature_dim * np.dtype("<f2").itemsize
    if strays := {item["shard"] for item in items} - dataset.manifest.files.keys():
        raise DatasetError(f"{min(strays)} is not a shard of {dataset.root}. Build it again.")
    spans = []
    for item in items:
        # Count back from the end of the .npy member, because its header's length varies.
        start = item["features_offset"] + item["features_size"] - item["row_count"] * size
        spans.append(Span(dataset.path(item["shard"]), start, size))
    rows = dataset.storage.read_spans(spans)
    for span, row in zip(spans, rows, strict=True):
        if len(row) != size:
            raise DatasetError(f"{span.path} is cut short. Run `primprep verify` on the dataset.")
    return np.stack(rows).view("<f2").astype(np.float32)
