"""Pictures and the phrases that fit them, read from the training split alone."""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import av
from PIL.Image import Image

from primprep.sample.clevr.solids import Solid
from primprep.sources.vqa.clevr.boxes import object_box
from primprep.vision.images import decode_rgb
from primprep.vision.inference.cropping import crop_box

# The other words that CLEVR's questions use for an attribute.
_SYNONYMS = {
    "large": ["big"],
    "small": ["tiny"],
    "metal": ["metallic", "shiny"],
    "rubber": ["matte"],
    "cube": ["block"],
    "sphere": ["ball"],
}


class Example(NamedTuple):
    picture: Image
    phrases: list[str]


def crop_examples(clevr: Path) -> Iterator[Example]:
    """A crop of each object in the training scenes. Scenes with no image file are skipped."""
    scenes = json.loads((clevr / "scenes" / "CLEVR_train_scenes.json").read_bytes())["scenes"]
    for scene in scenes:
        path = clevr / "images" / "train" / scene["image_filename"]
        if path.is_file():
            image = decode_rgb(path.read_bytes())
            for solid in scene["objects"]:
                yield Example(crop_box(image, object_box(solid, scene)), partial_phrases(solid))


def partial_phrases(solid: Solid) -> list[str]:
    """Every way to name some of a solid's attributes, from "red" to "big red shiny cubes"."""

    def names(attribute: str) -> list[str]:
        return [solid[attribute], *_SYNONYMS.get(solid[attribute], [])]

    def optional(words: list[str]) -> list[str]:
        return words + [""] * len(words)  # Left out half the time, however many names it has.

    nouns = [noun + plural for noun in (*names("shape"), "thing", "object") for plural in ("", "s")]
    adjectives = [optional(names(attribute)) for attribute in ("size", "color", "material")]
    phrases = (" ".join(filter(None, words)) for words in product(*adjectives, [*nouns, "", ""]))
    return [phrase for phrase in phrases if phrase]


def frame_examples(charades: Path) -> Iterator[Example]:
    """The first, middle and last frame of each training moment, with its query."""
    for name, video in json.loads((charades / "train.json").read_bytes()).items():
        with av.open(charades / "videos" / f"{name}.mp4") as container:
            frames = list(container.decode(video=0))
        for (start, end), query in zip(video["timestamps"], video["sentences"], strict=True):
            inside = [frame for frame in frames if start <= frame.time < end]
            for frame in (inside[0], inside[len(inside) // 2], inside[-1]):
                yield Example(frame.to_image(), [query])
