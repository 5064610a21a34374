"""Small copies of an item's image or frames, if its file is the one that the dataset describes."""

import base64
import io
from pathlib import Path

from markupsafe import Markup
from PIL import Image

from primprep.audit.contents import Item
from primprep.sources.files.media import CAPTIONED_IMAGES
from primprep.stages.videos import length_disagreement
from primprep.vision.images import ImageFault, decode_rgb, probe_image
from primschema._shared.console import warn
from primschema._shared.text import printable

_IMAGE_SIDE, _FRAME_SIDE = 560, 220
_FRAMES = 8


def thumbnails(item: Item, file: Path) -> list[Markup]:
    """Data URLs: one for an image, and evenly spaced frames for a video. None, with a warning."""
    from primprep.vision.video import VideoFault

    try:
        return _frames(item, file) if "duration" in item else [_image(item, file)]
    except (ImageFault, VideoFault, OSError) as fault:
        warn(printable(f"{file} is not shown: {fault}."))
        return []


def _image(item: Item, file: Path) -> Markup:
    if file.stat().st_size > CAPTIONED_IMAGES.max_bytes:
        raise ImageFault("the file is too large")
    data, size = file.read_bytes(), (item["width"], item["height"])
    # A build turns an image upright, unless only the stored pixels have the annotated shape.
    for orientation in dict.fromkeys([probe_image(data).orientation, 1]):
        image = decode_rgb(data, orientation)
        if None in size or image.size == size:
            return _data_url(image, _IMAGE_SIDE)
    raise ImageFault(
        f"it is {image.width}x{image.height}, and the dataset's is {size[0]}x{size[1]}"
    )


def _frames(item: Item, file: Path) -> list[Markup]:
    from primprep.vision.video import VideoFault, decode_frames, probe_video

    duration, actual = item["duration"], probe_video(file).duration
    if length_disagreement(duration, actual):
        raise VideoFault(f"it lasts {actual:.1f} s, and the dataset's lasts {duration:.1f} s")
    times = [(number + 0.5) * duration / _FRAMES for number in range(_FRAMES)]
    return [_data_url(frame, _FRAME_SIDE) for frame in decode_frames(file, times)]


def _data_url(image: Image.Image, side: int) -> Markup:
    image.thumbnail((side, side))
    jpeg = io.BytesIO()
    # Pillow would carry the source's comment over.
    image.save(jpeg, "JPEG", quality=80, comment=b"")
    return Markup("data:image/jpeg;base64,") + base64.b64encode(jpeg.getvalue()).decode()
