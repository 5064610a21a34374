"""The figures of docs/effects.md for region effects on CLEVR.

python benchmarks/region_effects.py CLEVR_FOLDER clip:local-dir:DIR
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from primprep.engine.ledger import Ledger
from primprep.recipes.effects import build_effects
from primprep.scoring import find_scorer
from primprep.scoring.similarities import LabelMatches, Query, RandomScores
from primprep.settings import EffectsSettings
from primprep.sources import read_corpus
from primprep.stages.boxes import box_rows
from primprep.vision.regions import RegionRequest
from primschema import Dataset

COLOURS = {"gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"}


def hit(scores, right):
    """The chance that the top region is right, with ties broken at random."""
    return right[np.asarray(scores) == np.max(scores)].mean()


def request(image):
    return RegionRequest((image.folder / image.file).read_bytes(), 1, box_rows(image))


def questions(source, scorer, scratch):
    settings = EffectsSettings(
        task="vqa",
        source=source,
        scorer=scorer,
        regions="none",
        visual_effects="all",
        out=scratch / "dataset",
        cache=scratch / "cache",
    )
    dataset = Dataset(build_effects(settings).out)
    return [item for split in ("test", "closure") for item in dataset.items(split).to_pylist()]


def colour_table(source, clip, images, encoder):
    print("scorer | colour key words | all key words")
    for scorer in (clip, "labels", "random"):
        with tempfile.TemporaryDirectory() as scratch:
            items = questions(source, scorer, Path(scratch))
        crops, colour_only, every, chance = {}, [], [], []
        for item in items:
            image = images[item["media_id"]]
            named = COLOURS & {word.lower() for word in item["words"]}
            right = np.array([bool(named & set(box.names)) for box in image.boxes])
            if not right.any():
                continue
            phrases = [key for key in item["key_words"] if COLOURS & set(key.split())]
            query = Query(item["item_id"], phrases, [])
            if not phrases:  # The tagger missed the colour, so every region ties.
                scores = np.zeros(len(right))
            elif scorer == "labels":
                scores = LabelMatches([box.names for box in image.boxes]).of(query, None)
            elif scorer == "random":
                scores = RandomScores(0, len(right)).of(query, None)
            else:
                if image.id not in crops:
                    (crops[image.id],) = encoder.embed_crops([request(image)])
                scores = (crops[image.id] @ encoder.embed_texts(phrases).T).max(axis=1)
            colour_only.append(hit(scores, right))
            every.append(hit(item["visual_effects"], right))
            chance.append(right.mean())
        print(f"{scorer.partition(':')[0]} | {np.mean(colour_only):.1%} | {np.mean(every):.1%}")
    print(f"{len(chance):,} questions; chance {np.mean(chance):.1%}")
    return items


def model_time(items, images, encoder):
    """What the two model stages compute for one and for ten questions an image, in CPU time."""
    by_image = {}
    for item in items:
        by_image.setdefault(item["media_id"], []).append(item["key_words"])
    by_image = {id_: asked for id_, asked in by_image.items() if len(asked) >= 10}
    requests = [request(images[id_]) for id_ in by_image]

    def seconds(function, argument):
        times = []
        for _ in range(3):
            started = time.process_time()
            function(argument)
            times.append(time.process_time() - started)
        return float(np.median(times))

    crop_seconds = seconds(encoder.embed_crops, requests)
    print(
        f"{len(requests)} images, {sum(len(r.boxes) for r in requests)} crops: {crop_seconds:.2f} s"
    )
    totals = []
    for count in (1, 10):
        phrases = sorted({k for asked in by_image.values() for keys in asked[:count] for k in keys})
        text_seconds = seconds(encoder.embed_texts, phrases)
        totals.append(crop_seconds + text_seconds)
        print(f"{count} question(s) an image, {len(phrases)} key words: {text_seconds:.2f} s")
    print(f"ten against one: {totals[1] / totals[0]:.2f} times")


def main(source, clip):
    images = {image.id: image for image in read_corpus(source, Ledger(), task="vqa").media}
    encoder = find_scorer(clip, "vqa", "fp32").encoder.load("cpu")
    model_time(colour_table(source, clip, images, encoder), images, encoder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
