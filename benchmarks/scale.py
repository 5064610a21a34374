"""Build a generated corpus, and one a tenth as large, each with an empty cache. Linux only.

python benchmarks/scale.py [--images 300000] [--workers N] [--scratch DIR]

The corpus is in COCO's layout, whose files are parsed whole and so take the most memory. Like
Flickr30k it has five captions an image, about nine boxes, and about two pairs a caption. Its
features, 16 numbers a row, are imported. At full size it needs about 8 GB of disk.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from memory import Usage, measure

MOST_TIMES_SLOWER, MOST_BYTES = 12, 4_000_000_000
CAPTIONS, MOST_BOXES, FEATURE_WIDTH = 5, 16, 16
WIDTH, HEIGHT = 500, 375

WORDS = {
    "adjective": "young blue old green yellow tall wooden white black red large small brown little "
    "orange pink busy empty purple dark happy gray dirty colorful wet bright shiny narrow heavy "
    "long quiet rusty sunny tiny soft round modern muddy plain fancy",
    "actor": "man woman worker player person dog boy girl child lady cat horse bird student baby "
    "musician tourist farmer runner chef teacher soldier dancer cyclist singer doctor artist cow "
    "vendor surfer climber officer driver athlete teenager goat swimmer clown sailor nurse",
    "verb": "wearing watching pushing pulling cleaning touching holding carrying riding eating "
    "throwing lifting painting fixing selling chasing kicking opening washing dragging passing "
    "following reading moving catching examining grabbing leaving covering approaching",
    "thing": "shirt hat ball jacket bike bag table car guitar boat box chair truck book bus camera "
    "rope blanket bottle kite basket umbrella cart flag ladder bucket drum plate towel helmet "
    "scarf wagon lamp bench mirror sandwich stick barrel suitcase pillow",
    "place": "street beach park field road building river room stage market hill lake kitchen "
    "bridge garden fence forest wall station yard church harbor tent store farm pool tower "
    "fountain school barn",
    "preposition": "in on near by behind beside outside along under across",
}
PATTERNS = (
    "A {adjective} {actor} is {verb} a {thing} {preposition} the {place} .",
    "The {actor} {verb} a {adjective} {thing} {preposition} a {place} .",
    "A {actor} in a {adjective} {thing} is {verb} a {thing} {preposition} a {adjective} {place} .",
    "A {actor} and a {actor} are {verb} the {adjective} {thing} {preposition} the {place} .",
    "One {adjective} {actor} with a {thing} and a {thing} waits {preposition} the {place} .",
)


def write_corpus(folder: Path, images: int) -> None:
    random = np.random.default_rng(0)
    box_counts = random.integers(2, MOST_BOXES + 1, images)
    (folder / "annotations").mkdir(parents=True)
    first_val = images - images // 20
    for split, ids in (("train", range(first_val)), ("val", range(first_val, images))):
        listed = [
            {"id": id_, "file_name": f"{id_:012d}.jpg", "width": WIDTH, "height": HEIGHT}
            for id_ in ids
        ]
        captions = (
            {"id": number, "image_id": number // CAPTIONS, "caption": caption}
            for number, caption in enumerate(_captions(random, len(ids)), ids[0] * CAPTIONS)
        )
        boxes = (
            {"id": id_ * MOST_BOXES + number, "image_id": id_, "category_id": 1, "bbox": box}
            for id_ in ids
            for number, box in enumerate(_boxes(random, box_counts[id_]))
        )
        _write_json(folder / f"annotations/captions_{split}2014.json", listed, captions)
        _write_json(folder / f"annotations/instances_{split}2014.json", listed, boxes)
    features = random.random((images, MOST_BOXES + 1, FEATURE_WIDTH), np.float32)
    np.savez(
        folder / "features.npz",
        ids=np.arange(images),
        features=features.astype(np.float16),
        num_boxes=box_counts + 1,
    )


def _captions(random: np.random.Generator, images: int) -> list[str]:
    """Words are as unevenly common as real ones, so a few captions recur."""
    count, captions = images * CAPTIONS, []
    for pattern in PATTERNS:
        columns = []
        for token in pattern.split():
            words = WORDS.get(token.strip("{}"), token).split()
            weights = 1 / np.arange(2, len(words) + 2)
            size = count // len(PATTERNS)
            columns.append(random.choice(np.array(words, object), size, p=weights / weights.sum()))
        captions += map(" ".join, zip(*columns, strict=True))
    return [captions[number] for number in random.permutation(count)]


def _boxes(random: np.random.Generator, count: int) -> list[list[float]]:
    return random.uniform(5, HEIGHT // 2, (count, 4)).round(2).tolist()


def _write_json(path: Path, images: list[dict], annotations: Iterable[dict]) -> None:
    with path.open("w") as file:
        file.write(f'{{"images": {json.dumps(images)}, "annotations": [')
        file.writelines(f"{', ' if n else ''}{json.dumps(a)}" for n, a in enumerate(annotations))
        file.write("]}")


def build(images: int, workers: int | None, scratch: Path | None) -> Usage:
    with tempfile.TemporaryDirectory(prefix="primprep-scale-", dir=scratch) as name:
        folder = Path(name)
        write_corpus(folder / "coco", images)
        command = [sys.executable, "-m", "primprep", "build", "custom"]
        command += ["--source", f"{folder}/coco", "--features", f"{folder}/coco/features.npz"]
        command += ["--out", f"{folder}/out", "--cache", f"{folder}/cache"]
        usage = measure(command + (["--workers", str(workers)] if workers else []))
    if usage.status:
        sys.exit(usage.status)
    return usage


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=300_000, help="in the larger corpus")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--scratch", type=Path, help="where the temporary files go")
    arguments = parser.parse_args()

    sizes = arguments.images // 10, arguments.images
    small, large = (build(size, arguments.workers, arguments.scratch) for size in sizes)
    for size, usage in zip(sizes, (small, large), strict=True):
        print(f"{size:,} images: {usage}")
    ratio = large.wall_seconds / small.wall_seconds
    peak = max(large.command_bytes, large.worker_bytes)
    print(
        f"Ten times the corpus took {ratio:.1f} times as long (target: at most "
        f"{MOST_TIMES_SLOWER}) and {large.cpu_seconds / small.cpu_seconds:.1f} times the CPU, in "
        f"{peak / 1e9:.2f} GB a process (target: under {MOST_BYTES / 1e9:.0f})."
    )
    return int(ratio > MOST_TIMES_SLOWER or peak >= MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())
