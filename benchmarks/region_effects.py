"""How often the top region effect is on something that the text names, for docs/results.md.

    python benchmarks/region_effects.py CLEVR_FOLDER [SCORER ...] [--coco COCO_FOLDER]

Each figure is read from a dataset that `primprep effects` builds. COCO's captions stand in for
questions. The calibration was chosen on CLEVR's training images and on COCO's images with an odd
id, so neither is used here.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from primprep import build_effects
from primprep.engine.ledger import Ledger
from primprep.language.synonyms import load_synonyms
from primprep.sources import read_corpus
from primprep.sources.boxes import check_boxes
from primprep.sources.corpus import Media
from primschema import Dataset
from primschema._shared.console import hush

SCORERS = ["clip", "clip:ViT-B-16-SigLIP:webli", "labels", "random"]
COLOURS = {"gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"}
# COCO's names for what the project's synonym lists call otherwise.
CATEGORIES = {"man": "person", "woman": "person", "child": "person", "plane": "airplane"}
CATEGORY_OF = {"people": "person"} | {
    word: CATEGORIES.get(head, head)
    for head, words in load_synonyms(None).nouns.items()
    for word in words
}

Item = dict[str, Any]


class Corpus(NamedTuple):
    name: str
    source: Path
    images: dict[str, Media]
    right_regions: Callable[[Item, Media], list[bool] | None]
    """None for a text that cannot be judged."""


def has_a_named_colour(item: Item, image: Media) -> list[bool] | None:
    named = COLOURS & {word.lower() for word in item["words"]}
    right = [bool(named & set(box.names)) for box in image.boxes]
    return right if any(right) else None


def is_of_a_named_category(item: Item, image: Media) -> list[bool] | None:
    """A category of two words goes by its last, as "dining table" does by "table"."""
    lemmas = {lemma.lower() for lemma in item["lemmas"]}
    named = lemmas | {CATEGORY_OF[lemma] for lemma in lemmas & CATEGORY_OF.keys()}
    right = [box.names[0].split()[-1] in named for box in image.boxes]
    return right if any(right) and not all(right) else None


def clevr(source: Path) -> Corpus:
    images = {image.id: image for image in read_corpus(source, Ledger(), kind="vqa").media}
    return Corpus("CLEVR", source, images, has_a_named_colour)


def coco(source: Path, scratch: Path) -> Corpus:
    media = (check_boxes(image, Ledger()) for image in read_corpus(source, Ledger()).media)
    images = {image.id: image for image in media if int(image.id) % 2 == 0 and image.boxes}
    with (questions := scratch / "questions.jsonl").open("w") as file:
        for image in images.values():
            (scratch / f"{image.id}.jpg").write_bytes((image.folder / image.file).read_bytes())
            record = {"image_id": image.id, "image": f"{image.id}.jpg", "split": "test"}
            record["boxes"] = [{"box": box.corners, "name": box.names[0]} for box in image.boxes]
            for text in image.texts:
                asked = {"id": text.id, "question": text.text, "answer": "yes"}
                print(json.dumps(record | asked), file=file)
    return Corpus("COCO", questions, images, is_of_a_named_category)


def judge(corpus: Corpus, dataset: Dataset) -> str:
    """The share of right top regions, with a 95% interval from resampling the images."""
    hits, chances = defaultdict(list), []
    for split in {"test", "closure"} & dataset.manifest.splits.keys():
        for item in dataset.items(split).to_pylist():
            if right := corpus.right_regions(item, corpus.images[item["media_id"]]):
                effects = np.array(item["visual_effects"])
                # A tie counts as a draw among the tied regions.
                hits[item["media_id"]].append(np.array(right)[effects == effects.max()].mean())
                chances.append(np.mean(right))
    totals = np.array([(sum(hits[image]), len(hits[image])) for image in sorted(hits)])
    draws = totals[np.random.default_rng(0).integers(len(totals), size=(2000, len(totals)))].sum(1)
    low, high = np.percentile(draws[:, 0] / draws[:, 1], [2.5, 97.5])
    return (
        f"{totals[:, 0].sum() / len(chances):.1%} [{low:.1%}, {high:.1%}] of {len(chances):,} "
        f"texts on {len(totals)} images; chance {np.mean(chances):.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clevr", type=Path)
    parser.add_argument("scorers", nargs="*", default=SCORERS, help=f"[{' '.join(SCORERS)}]")
    parser.add_argument("--coco", type=Path, help="[coco-mini, if it is beside CLEVR]")
    parser.add_argument("--precision", default="auto")
    given = parser.parse_args()

    hush()
    with tempfile.TemporaryDirectory() as scratch:
        corpora = [clevr(given.clevr)]
        if (coco_folder := given.coco or given.clevr.resolve().with_name("coco-mini")).exists():
            corpora.append(coco(coco_folder, Path(scratch)))
        usual = {"task": "vqa", "regions": "none", "visual_effects": "all", "skip_missing": True}
        usual |= {"precision": given.precision, "out": Path(scratch, "dataset")}
        for scorer in given.scorers:
            ways = ["calibrated", "cosine"] if scorer.startswith("clip") else ["cosine"]
            for corpus, way in ((corpus, way) for corpus in corpora for way in ways):
                flags = {"source": corpus.source, "scorer": scorer, "region_similarity": way}
                dataset = build_effects(**usual, **flags)
                label = f"{scorer}, {way}" if len(ways) > 1 else scorer
                print(f"{corpus.name}, {label}: {judge(corpus, dataset)}", flush=True)


if __name__ == "__main__":
    main()
