"""Inputs of the rows that run a vision model, and the project's pipeline on running workers."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from primprep.engine.cluster import Cluster
from primprep.engine.runner import Engine
from primprep.recipes.effects.vqa import QuestionRecipe
from primprep.settings import EffectsSettings
from primprep.sources.corpus import Media
from primprep.tasks import vqa
from primschema import Dataset

from .bench import Bench, image_file, write_lines

_DISTINCT_PHOTOGRAPHS = 128


class Picture(NamedTuple):
    file: Path
    boxes: list[list[float]]
    questions: Sequence[str] = ("Is it red?",)


def copies(media: list[Media], count: int, folder: Path) -> Iterator[tuple[Media, Path]]:
    """Files that all differ, in bytes after their end, since the project reads equal ones once."""
    for number, record in enumerate(islice(cycle(media), count)):
        file = folder / f"{number}{image_file(record).suffix}"
        file.write_bytes(image_file(record).read_bytes() + b"%d" % number)
        yield record, file


def photographs(bench: Bench, count: int, boxes: int, short_side: int) -> list[Picture]:
    """COCO's as JPEGs of this size, each with random boxes on whole pixels."""
    folder, random, pictures = bench.folder(), np.random.default_rng(0), []
    media = bench.media("coco-mini", "coco", "captions")[: min(count, _DISTINCT_PHOTOGRAPHS)]
    jpegs = [_as_jpeg(image_file(each), short_side, not bench.real("coco-mini")) for each in media]
    for number, (jpeg, size) in enumerate(islice(cycle(jpegs), count)):
        (file := folder / f"{number}.jpg").write_bytes(jpeg + b"%d" % number)
        sides = random.integers(size // 8, size * 3 // 4, (boxes, 2))
        corners = random.integers(0, size - sides)
        pictures.append(Picture(file, np.hstack([corners, corners + sides]).tolist()))
    return pictures


def _as_jpeg(file: Path, short_side: int, add_grain: bool) -> tuple[bytes, Any]:
    image = Image.open(file).convert("RGB")
    scale = min(short_side / min(image.size), 1333 / max(image.size))
    size = np.round(np.multiply(image.size, scale)).astype(int)
    image = image.resize(tuple(size))
    if add_grain:  # The sample's flat colours would decode faster than a photograph.
        noise = np.random.default_rng(0).integers(0, 256, (*size[::-1] // 2, 3), np.uint8)
        image = Image.blend(image, Image.fromarray(noise).resize(image.size), 0.15)
    image.save(jpeg := io.BytesIO(), "JPEG", quality=90)
    return jpeg.getvalue(), size


def as_source(pictures: list[Picture]) -> Path:
    records = (
        {"image_id": number, "image": file.name, "boxes": boxes, "split": "test"}
        | {"id": turn, "question": question, "answer": "yes"}
        for number, (file, boxes, questions) in enumerate(pictures)
        for turn, question in enumerate(questions)
    )
    return write_lines(pictures[0].file.with_name("questions.jsonl"), records)


@contextmanager
def running_workers(bench: Bench) -> Iterator[Cluster]:
    """They have imported their libraries, as the baseline's process has."""
    with Cluster(device=bench.device) as cluster:
        cluster.client.run(exec, "import open_clip, timm, primprep.tasks.vqa")
        yield cluster


def build_vqa(bench: Bench, cluster: Cluster, source: Path, **flags: Any) -> Dataset:
    """`primprep effects --task vqa`, from an empty cache."""
    out, engine = bench.emptied("ours"), Engine(cluster, bench.emptied("empty-cache"))
    out.mkdir()
    settings = EffectsSettings(task="vqa", source=source, visual_effects="all", **flags)
    recipe = QuestionRecipe(vqa.TASK, settings)
    recipe.engine = engine
    recipe.build_in(out)
    return Dataset(out)
