"""Small worlds of questions and of moments."""

import numpy as np

from primschema.hashing import item_id
from primschema.writer import Sample

COLOURS = ("red", "green", "blue")
SHAPES = ("ball", "box", "kite")
_COMMON = ("--device", "cpu", "--width", "16", "--batch-size", "16", "--learning-rate", "0.01")
_COMMON += ("--method", "effects")
SMALL = {
    "vqa": (*_COMMON, "--epochs", "12", "--ssl-weight", "1", "--contrastive-weight", "0.1"),
    "tvg": (*_COMMON, "--epochs", "12", "--clips", "4", "--anchors", "4", "--depth", "1"),
}
_TAGS = {"what": "WP", "the": "DT", "a": "DT", "?": ".", "see": "VB"}


def _item(media_id, text, visual_effects):
    words = text.split()
    tags = [_TAGS.get(word, "NN") for word in words]
    return {
        "item_id": item_id(media_id, text),
        "media_id": media_id,
        "text_id": text,
        "text": text,
        "words": words,
        "xpos": tags,
        "word_effects": [float(tag[0] in "NV") for tag in tags],
        "visual_effects": list(map(float, visual_effects)),
    }


def scene(media_id, features, *questions, family=None):
    """Each question is its text, its answers, and its regions' effects."""
    items = [
        _item(media_id, text, effects)
        | {"answers": answers, "family": family, "width": 100, "height": 50}
        for text, answers, effects in questions
    ]
    boxes = np.tile(np.float32([10, 10, 50, 25]), (len(features), 1))
    return Sample(media_id, items, boxes, np.float16(features))


def video(media_id, features, duration, *queries):
    """Each query is its text, its start and its end, and then any further (start, end)."""
    middles = (np.arange(len(features)) + 0.5) * duration / len(features)
    items = []
    for text, start, end, *others in queries:
        moments = [[start, end], *map(list, others)]
        inside = np.any([(first <= middles) & (middles <= last) for first, last in moments], axis=0)
        items.append(
            _item(media_id, text, np.where(inside, 1, middles / duration))
            | {"duration": duration, "start": start, "end": end}
            | {"true_moments": moments if others else None}
            | {"moment_clips": np.flatnonzero(inside).tolist()}
        )
    return Sample(media_id, items, None, np.float16(features))


def question_world(**scenes):
    """Only the image tells a shape's colour. `scenes` overrides the size of a split."""
    random = np.random.default_rng(0)

    def split(name, count, family=None):
        samples = []
        for number in range(count):
            shapes = random.permutation(3)[: 2 + number % 2]
            colours = random.integers(3, size=len(shapes))
            features = np.hstack([np.eye(3)[shapes], np.eye(3)[colours]])
            questions = [
                (f"what the {SHAPES[shape]} ?", [COLOURS[colour]], shapes == shape)
                for shape, colour in zip(shapes, colours, strict=True)
            ]
            own = family and f"{family}{number % 2}"
            samples.append(scene(f"{name}{number}", features, *questions, family=own))
        return samples

    sizes = {"train": 40, "val": 8, "test": 16} | scenes
    return {name: split(name, count) for name, count in sizes.items()} | {
        "closure": split("closure", 8, "kind")
    }


def video_world():
    """Each shape has its own quarter of a video, which is of 4 or of 8 clips."""
    random = np.random.default_rng(0)

    def split(name, count):
        samples = []
        for number in range(count):
            quarters, duration = random.permutation(4), 8.0 + number
            queries = [
                (f"see a {SHAPES[shape]}", place * duration / 4, (place + 1) * duration / 4)
                for place, shape in enumerate(quarters)
                if shape < len(SHAPES)
            ]
            features = np.eye(4)[quarters].repeat(1 + number % 2, axis=0)
            samples.append(video(f"{name}{number}", features, duration, *queries))
        return samples

    sizes = {"train": 32, "val": 6, "test": 10, "novel_composition": 6}
    return {name: split(name, count) for name, count in sizes.items()}


def similar_world():
    """Like `video_world`, but the clips all look alike: only their similarities tell the moment."""
    splits = video_world()
    for sample in (sample for samples in splits.values() for sample in samples):
        sample.features[:] = 1
        for item in sample.items:
            clips = range(len(sample.features))
            item["visual_similarity"] = [0.2 + 0.05 * (n in item["moment_clips"]) for n in clips]
    return splits
