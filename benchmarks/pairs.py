"""Accuracy and speed of the pair parsers: the figures in docs/results.md.

    OMP_NUM_THREADS=1 python benchmarks/pairs.py DATA

DATA holds coco-captions/ (COCO 2014), flickr30k-entities/, charades-cg/, activitynet-cg/, and
nikolaus/ with the published dataset_splits_{1,2,3,4}.json and synonyms.json.
"""

import argparse
import json
import random
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import mean
from unittest import mock

from primprep.engine.ledger import Ledger
from primprep.language import find_parser
from primprep.language import spacy as spacy_parser
from primprep.language.rules import find_pairs
from primprep.language.synonyms import Synonyms, load_synonyms
from primprep.language.tokens import Parser
from primprep.report import paper
from primprep.sources import read_corpus
from primprep.sources.corpus import Media, ReadOptions, Text, captions

BATCH = 1000
QUERIES = 3000
# Flickr30k's training images with each pair.
TABLE_3 = {
    pair.replace(" ", "_"): counts["train"][0]
    for pair, counts in paper.TABLE_3["flickr30k-entities"].items()
}

Lemmas = tuple[str, str, str]  # kind, modifier, noun


@dataclass(frozen=True)
class Run:
    """The pairs that one parser found in each distinct caption of some images."""

    images: Sequence[Media]
    pairs: Mapping[str, frozenset[Lemmas]]
    captions_per_second: float

    def images_by_pair(self, synonyms: Synonyms) -> dict[str, set[str]]:
        names = defaultdict(list)
        for name in TABLE_3:
            for lemmas in spellings(name, synonyms):
                names[lemmas].append(name)
        found: dict[str, set[str]] = {name: set() for name in TABLE_3}
        for image in self.images:
            for lemmas in (pair for text in image.texts for pair in self.pairs[text.text]):
                for name in names.get(lemmas, ()):
                    found[name].add(image.id)
        return found


def spellings(name: str, synonyms: Synonyms) -> Iterable[Lemmas]:
    modifier, noun = name.split("_")
    if modifier in synonyms.adjectives:
        return product(["adjective"], synonyms.adjectives[modifier], synonyms.nouns[noun])
    return product(["verb"], synonyms.verbs[modifier], synonyms.nouns[noun])


def run(parser: Parser, images: Sequence[Media]) -> Run:
    texts = list(dict.fromkeys(text.text for image in images for text in image.texts))
    pairs = {}
    started = time.process_time()
    for first in range(0, len(texts), BATCH):
        batch = texts[first : first + BATCH]
        for text, tokens in zip(batch, parser.parse(batch), strict=True):
            found = (pair for pair in find_pairs(tokens) if pair.nominal)
            pairs[text] = frozenset((pair.kind, pair.modifier, pair.noun) for pair in found)
    return Run(images, pairs, len(texts) / (time.process_time() - started))


def f1(ours: set, theirs: set) -> float:
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def list_f1(result: Run, synonyms: Synonyms, folds: Sequence[dict]) -> str:
    """Image-level F1 against each published test list, over the images that are present."""
    found = result.images_by_pair(synonyms)
    present = {image.id for image in result.images}
    scores = [
        f1(
            set().union(*(found[name] for name in fold["heldout_pairs"])),
            set(fold["test_images_split"]) & present,
        )
        for fold in folds
    ]
    return f"{mean(scores):.4f} ({', '.join(f'{score:.3f}' for score in scores)})"


def table_3_error(result: Run, synonyms: Synonyms) -> float:
    found = result.images_by_pair(synonyms)
    gaps = (abs(len(found[name]) - count) for name, count in TABLE_3.items())
    return sum(gaps) / sum(TABLE_3.values())


def agreement(first: Run, second: Run) -> str:
    """F1 over (caption, kind, modifier, noun)."""

    def rows(result: Run, kinds: Sequence[str]) -> set[tuple[str, Lemmas]]:
        pairs = result.pairs.items()
        return {(text, pair) for text, found in pairs for pair in found if pair[0] in kinds}

    both, adjectives, verbs = (
        f1(rows(first, kinds), rows(second, kinds))
        for kinds in (["adjective", "verb"], ["adjective"], ["verb"])
    )
    return f"{both:.3f} (adjectives {adjectives:.3f}, verbs {verbs:.3f})"


def images_of(source: Path) -> dict[str, list[Media]]:
    splits = defaultdict(list)
    for image in read_corpus(source, Ledger(), ReadOptions(boxes="skip")).media:
        splits[image.split].append(image)
    return splits


def some_queries(source: Path) -> list[Media]:
    """Distinct queries of a video corpus, drawn at random, as the texts of one image."""
    texts = sorted(set(captions(read_corpus(source, Ledger(), kind="tvg").media)))
    drawn = [Text(text, text) for text in random.Random(0).sample(texts, QUERIES)]
    return [Media("", "", source, None, None, drawn)]


def load(spec: str) -> Parser:
    started = time.process_time()
    parser = find_parser(spec).load("cpu")
    print(f"{spec}: start-up {time.process_time() - started:.2f} s", flush=True)
    return parser


def main(data: Path) -> None:
    coco, flickr = images_of(data / "coco-captions"), images_of(data / "flickr30k-entities")
    published = data / "nikolaus"
    folds = [json.loads((published / f"dataset_splits_{n}.json").read_bytes()) for n in range(1, 5)]
    lists = {"published": load_synonyms(published / "synonyms.json"), "own": load_synonyms(None)}
    unseen = {"COCO val": coco["val"], "Flickr val and test": flickr["val"] + flickr["test"]}
    unseen |= {name: some_queries(data / name) for name in ("activitynet-cg", "charades-cg")}

    parsers = {spec: load(spec) for spec in ("builtin", "spacy")}
    runs = {}
    for spec, parser in parsers.items():
        runs[spec] = {name: run(parser, images) for name, images in unseen.items()}
        for name, synonyms in lists.items():
            score = list_f1(runs[spec]["COCO val"], synonyms, folds)
            print(f"{spec}, {name} synonyms: COCO test-list F1 {score}", flush=True)

    for name in unseen:
        ours, theirs = runs["builtin"][name], runs["spacy"][name]
        speeds = ours.captions_per_second, theirs.captions_per_second
        print(f"{name}, {len(ours.pairs):,} distinct captions: pair F1 {agreement(ours, theirs)}")
        print(f"  {speeds[0]:,.0f} against {speeds[1]:,.0f} a second: {speeds[0] / speeds[1]:.1f}x")

    # The same comparison with spaCy's own attachment of adjectives inside compounds.
    with mock.patch.object(spacy_parser, "lift_adjectives", list):
        as_parsed = run(parsers["spacy"], coco["val"])
    score = list_f1(as_parsed, lists["published"], folds)
    print(f"spacy, adjectives not lifted: COCO test-list F1 {score}")
    print(f"  pair F1 with builtin {agreement(runs['builtin']['COCO val'], as_parsed)}", flush=True)

    for spec, parser in parsers.items():
        training = run(parser, flickr["train"])
        for name, synonyms in lists.items():
            error = table_3_error(training, synonyms)
            print(f"{spec}, {name} synonyms: Table 3 error {error:.1%}", flush=True)


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", type=Path)
    main(arguments.parse_args().data)
