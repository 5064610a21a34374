"""Small corpora for tests, written in the layouts that people download."""

import json
import zipfile

from PIL import Image


def write_jsonl(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def write_coco(root, images, year=2014):
    """`images` maps an id to its split, its captions and its x, y, width, height boxes."""
    (root / "annotations").mkdir(parents=True, exist_ok=True)
    for split in ("train", "val"):
        part = f"{split}{year}"
        (root / part).mkdir(exist_ok=True)
        listed, captions, boxes = [], [], []
        for image_id, (its_split, texts, its_boxes) in images.items():
            if its_split != split:
                continue
            name = f"{image_id:012d}.jpg"
            Image.new("RGB", (64, 48), (image_id * 37 % 256, 90, 200)).save(root / part / name)
            listed.append({"id": image_id, "file_name": name, "width": 64, "height": 48})
            for rows, key, values in ((captions, "caption", texts), (boxes, "bbox", its_boxes)):
                rows += [
                    {"id": image_id * 100 + number, "image_id": image_id, key: value}
                    for number, value in enumerate(values)
                ]
        for kind, rows in (("captions", captions), ("instances", boxes)):
            document = {"images": listed, "annotations": rows}
            (root / "annotations" / f"{kind}_{part}.json").write_text(json.dumps(document))
    return root


def pack(archive, root, paths):
    """Move files into a .zip, named as they are below `root`."""
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for path in list(paths):
            packed.write(path, path.relative_to(root))
            path.unlink()


def write_flickr(root):
    """An image in each split, with one caption and one box."""
    size = "<size><width>50</width><height>40</height></size>"
    box = "<bndbox><xmin>1</xmin><ymin>3</ymin><xmax>50</xmax><ymax>9</ymax></bndbox>"
    for folder in ("Sentences", "Annotations"):
        (root / folder).mkdir(parents=True)
    for image_id, split in enumerate(("train", "val", "test"), start=1):
        (root / f"{split}.txt").write_text(f"{image_id}\n")
        (root / f"Sentences/{image_id}.txt").write_text("[/EN#1/people A tall man] rides .\n")
        (root / f"Annotations/{image_id}.xml").write_text(f"<a>{size}<object>{box}</object></a>")
    return root
