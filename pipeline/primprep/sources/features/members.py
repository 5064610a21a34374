"""Tell features, boxes, sizes and ids apart among the arrays of an HDF5 group or an .npz file."""

from collections.abc import Collection
from typing import Protocol

import numpy as np

from primprep.sources.features.arrays import Array, FeatureFault, Imported, checked

NAMES = {
    "features": (
        *("features", "feature", "feats", "feat", "x"),
        *("image_features", "img_features", "roi_features", "c3d_features", "i3d_features"),
    ),
    "boxes": ("boxes", "bboxes", "bbox", "image_bb"),
    "widths": ("image_w", "img_w", "image_width", "width", "widths"),
    "heights": ("image_h", "img_h", "image_height", "height", "heights"),
    "row counts": ("num_boxes", "num_bbox", "num_clips", "lengths"),
    "ids": ("ids", "image_ids", "image_id", "img_ids", "video_ids", "video_id"),
}
_NAMES_SHOWN = 6


class AmbiguousLayout(FeatureFault):
    """There is no telling which array is which."""


class Members(Protocol):
    @property
    def names(self) -> Collection[str]: ...

    def shape(self, name: str) -> tuple[int, ...]: ...

    def read(self, name: str, row: int | None = None) -> Array:
        """The whole array, or `array[row]`."""


def named(role: str, names: Collection[str]) -> str | None:
    found = [name for name in NAMES[role] if name in names]
    if len(found) > 1:
        raise AmbiguousLayout(f"{' and '.join(found)} could each be the {role}; keep one")
    return found[0] if found else None


def features_name(names: Collection[str]) -> str:
    if name := named("features", names):
        return name
    unknown = sorted(set(names).difference(*NAMES.values()))
    if not unknown:
        raise FeatureFault("it holds no array of features")
    if len(unknown) > 1:
        shown = ", ".join(unknown[:_NAMES_SHOWN])
        raise AmbiguousLayout(f'any of {shown} could be the features; name one "features"')
    return unknown[0]


def read_entry(members: Members, row: int | None = None) -> Imported:
    """One image's or video's arrays: all that `members` holds, or one row of their stacks."""

    def optional(role: str) -> Array | None:
        name = named(role, members.names)
        return None if name is None else members.read(name, row)

    features, boxes = members.read(features_name(members.names), row), optional("boxes")
    count, width, height = optional("row counts"), optional("widths"), optional("heights")
    size = None if width is None or height is None else (_scalar(width), _scalar(height))
    if count is not None:
        features, boxes = unpadded(features, boxes, _scalar(count))
    elif row is not None:
        features, boxes = unpadded(features, boxes, rows_before_padding(features))
    return checked(features, boxes, size)


def unpadded(features: Array, boxes: Array | None, count: object) -> tuple[Array, Array | None]:
    if features.ndim != 2:
        raise FeatureFault(f"the features have shape {features.shape}, not [rows, width]")
    if not isinstance(count, int | float) or count not in range(len(features) + 1):
        raise FeatureFault(f"its row count is {count!r:.40}, but it has {len(features)} rows")
    # Boxes of another length are left for the check that reports them.
    if boxes is not None and boxes.shape[:1] == features.shape[:1]:
        boxes = boxes[: int(count)]
    return features[: int(count)], boxes


def rows_before_padding(features: Array) -> int:
    """The number of rows before the zero padding. Counted as clips, it would shift their times."""
    used = np.nonzero(np.atleast_1d(features))[0]
    return int(used[-1]) + 1 if len(used) else 0


def _scalar(array: Array) -> object:
    if array.size != 1:
        raise FeatureFault(f"a width, height or row count has shape {array.shape}, not one number")
    return array.item()
