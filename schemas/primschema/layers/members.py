"""The members of a layer's samples: their names, and how their bytes are decoded.

No name is also that of a shard's own member, so a reader can merge the two samples' dicts.
"""

import io
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURE_EXTENSIONS = ("jpg", "png", "webp")
IMAGE_BOXES = "image_boxes.npy"
MISSING = "missing.txt"


def frame_member(number: int) -> str:
    return f"frame{number:05d}.jpg"


def decode_members(members: Mapping[str, bytes]) -> dict[str, Any]:
    """A picture becomes "image", frames become the list "frames", and NAME.npy becomes NAME."""
    decoded: dict[str, Any] = {}
    for name, data in members.items():
        if name.endswith(".npy"):
            decoded[name.removesuffix(".npy")] = np.load(io.BytesIO(data))
        elif name in PICTURE_EXTENSIONS:
            decoded["image"] = _picture(data)
        elif name.startswith("frame"):
            decoded.setdefault("frames", []).append(_picture(data))
    return decoded


def _picture(data: bytes) -> "Image":
    from PIL import Image

    picture = Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "WEBP"))
    picture.load()
    return picture if picture.mode == "RGB" else picture.convert("RGB")
