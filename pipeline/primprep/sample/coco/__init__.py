"""Write scenes in the official layout of COCO 2014."""

import json
from pathlib import Path
from random import Random
from typing import Any

from primprep.sample.coco.captions import describe
from primprep.sample.coco.scenes import HEIGHT, WIDTH, random_scene, render
from primprep.sample.shapes import SHAPES
from primprep.sources.captions.coco import SAMPLE_CONTRIBUTOR

_CATEGORY_IDS = {name: number for number, name in enumerate(SHAPES, start=1)}


def write_coco(folder: Path, count: int, seed: int) -> None:
    (folder / "annotations").mkdir(parents=True)
    first_val = count - count // 4 + 1
    _write_part(folder, "train2014", range(1, first_val), seed)
    _write_part(folder, "val2014", range(first_val, count + 1), seed)


def _write_part(folder: Path, part: str, image_ids: range, seed: int) -> None:
    (folder / part).mkdir()
    images: list[dict[str, Any]] = []
    captions: list[dict[str, Any]] = []
    boxes: list[dict[str, Any]] = []
    for image_id in image_ids:
        random = Random(f"{seed} {image_id}")
        things = random_scene(random)
        name = f"COCO_{part}_{image_id:012d}.jpg"
        render(things, random).save(folder / part / name, quality=92)
        images.append({"id": image_id, "file_name": name, "width": WIDTH, "height": HEIGHT})
        for number, caption in enumerate(describe(things, random)):
            captions.append(
                {"id": 10 * image_id + number, "image_id": image_id, "caption": caption}
            )
        for number, thing in enumerate(things):
            left, top, right, bottom = thing.box
            boxes.append(
                {
                    "id": 10 * image_id + number,
                    "image_id": image_id,
                    "category_id": _CATEGORY_IDS[thing.noun],
                    "bbox": [left, top, right - left, bottom - top],
                    "area": (right - left) * (bottom - top),
                    "iscrowd": 0,
                }
            )

    info = {
        "description": "A generated world of coloured shapes",
        "contributor": SAMPLE_CONTRIBUTOR,
    }
    categories = [{"id": number, "name": name} for name, number in _CATEGORY_IDS.items()]
    for kind, content in (
        ("captions", {"annotations": captions}),
        ("instances", {"annotations": boxes, "categories": categories}),
    ):
        document = {"info": info, "licenses": [], "images": images, **content}
        (folder / "annotations" / f"{kind}_{part}.json").write_text(json.dumps(document))
