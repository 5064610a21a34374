"""Generated images and requests for the tests of primprep.vision."""

import io
import json

import numpy as np
from PIL import ExifTags, Image

from primprep.vision.regions import RegionRequest


def picture(width=96, height=64, seed=0):
    """Smooth, colourful and without symmetry, so that any flip or shift shows."""
    knots = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), dtype=np.uint8)
    return Image.fromarray(knots).resize((width, height), Image.Resampling.BICUBIC)


def encode(image, file_format="PNG", orientation=None, **options):
    if orientation is not None:
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = orientation
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def request_for(image, count=4, file_format="PNG", **options):
    """The whole image, then `count - 1` boxes at fractional positions."""
    rng = np.random.default_rng(count)
    corners = rng.uniform(0, 0.5, (count, 2))
    boxes = np.hstack([corners, corners + rng.uniform(0.05, 0.5, (count, 2))])
    boxes[0] = 0, 0, 1, 1
    boxes *= np.tile(image.size, 2)
    return RegionRequest(encode(image, file_format, **options), 1, boxes.astype(np.float32))


def coco_requests(shared, count):
    """The first images of coco-mini's val set, each with its annotated boxes."""
    root = shared / "data" / "coco-mini"
    instances = json.loads((root / "annotations" / "instances_val2014.json").read_text())
    requests = []
    for image in instances["images"][:count]:
        boxes = [[0, 0, image["width"], image["height"]]]
        for annotation in instances["annotations"]:
            x, y, width, height = annotation["bbox"]
            if annotation["image_id"] == image["id"] and width > 0 and height > 0:
                boxes.append([x, y, x + width, y + height])
        data = (root / "val2014" / image["file_name"]).read_bytes()
        requests.append(RegionRequest(data, 1, np.float32(boxes)))
    return requests


def cosines(first, second):
    return (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)
