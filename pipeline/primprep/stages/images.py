"""Check every image before any model runs, and reconcile it with its annotation."""

from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import pyarrow as pa

from primprep.engine.backend import library_versions
from primprep.engine.ledger import Ledger
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.sources.corpus import Box, Boxes, Media, drop_media
from primprep.sources.files.media import FileKind, MediaFile, digest_files, locate
from primprep.vision.images import ImageFacts, ImageFault, probe_image

_SCHEMA = pa.schema(
    [*((name, pa.int32()) for name in ImageFacts._fields), ("fault", pa.string())],
)
_UPRIGHT = 1
_QUARTER_TURNS = {5, 6, 7, 8}
# A resized copy has each side rounded to a whole pixel.
_ROUNDING_PIXELS = 1.5


class Image(NamedTuple):
    file: MediaFile
    orientation: int
    """The EXIF orientation under which the image matches its boxes."""


def check_images(
    media: list[Media],
    kind: FileKind,
    engine: Engine,
    ledger: Ledger,
    skip_missing: bool,
    stretched: bool = False,
) -> tuple[list[Media], dict[str, Image]]:
    """Return the media whose images are valid, with their true sizes, and the images by media id.

    With `stretched`, an image whose aspect ratio differs from its annotation's is taken for a
    resized copy.
    """
    present = locate(media, kind, ledger, skip_missing)
    files = digest_files([path for _, path in present])
    stage: Stage[MediaFile] = Stage(
        name="images",
        version=1,
        compute=_probe,
        identify=attrgetter("digest"),
        partition_size=256,
        libraries=library_versions("pillow"),
    )
    probed = engine.run(stage, files).read(files, *_SCHEMA.names)

    sound, images = [], {}
    for (record, _), file, row in zip(present, files, probed, strict=True):
        try:
            if fault := row.pop("fault"):
                raise ImageFault(fault)
            fitted, orientation = _reconcile(record, ImageFacts(**row), ledger, stretched)
        except ImageFault as error:
            drop_media(ledger, record, f"{file.path.name}: {error}")
        else:
            sound.append(fitted)
            images[record.id] = Image(file, orientation)
    return sound, images


def _probe(files: list[MediaFile], _: None) -> pa.Table:
    rows = []
    for file in files:
        try:
            rows.append(probe_image(file.read())._asdict())
        except ImageFault as fault:
            rows.append({"fault": str(fault)})
    return pa.Table.from_pylist(rows, _SCHEMA)


def _reconcile(
    media: Media, facts: ImageFacts, ledger: Ledger, stretched: bool
) -> tuple[Media, int]:
    """Find whether the boxes fit the image as displayed or as stored, and scale them to it."""
    stored = (facts.width, facts.height)
    displayed = stored[::-1] if facts.orientation in _QUARTER_TURNS else stored
    if stretched and media.boxes and not media.size:
        raise ImageFault("`stretched_images=True` needs the annotated width and height")
    annotated = media.size or displayed
    repairs = []
    if _same_shape(annotated, displayed) or (stretched and not _same_shape(annotated, stored)):
        size, orientation = displayed, facts.orientation
        if orientation != _UPRIGHT:
            repairs.append(f"turned upright from EXIF orientation {orientation}")
    elif _same_shape(annotated, stored):
        size, orientation = stored, _UPRIGHT
        repairs.append(
            "EXIF orientation ignored, as the annotated size is that of the stored pixels"
        )
    else:
        raise ImageFault(
            f"it is {_show(displayed)}, but annotated as {_show(annotated)} (if it was stretched, "
            "and not cropped or padded, pass `stretched_images=True`)"
        )

    boxes = media.boxes
    if size != annotated:
        across, down = size[0] / annotated[0], size[1] / annotated[1]
        boxes = Boxes(
            Box(box_id, (x1 * across, y1 * down, x2 * across, y2 * down), names)
            for box_id, (x1, y1, x2, y2), names in boxes
        )
        repairs.append(f"boxes rescaled from the annotated {_show(annotated)} to {_show(size)}")
    if repairs:
        ledger.repair("media", media.id, "; ".join(repairs))
    return replace(media, size=size, boxes=boxes), orientation


def _same_shape(one: tuple[int, int], other: tuple[int, int]) -> bool:
    small, large = sorted((one, other), key=max)
    scale = max(small) / max(large)
    return all(abs(a - b * scale) <= _ROUNDING_PIXELS for a, b in zip(small, large, strict=True))


def _show(size: tuple[int, int]) -> str:
    return f"{size[0]}x{size[1]}"
