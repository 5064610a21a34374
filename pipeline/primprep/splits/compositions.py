"""Divide parsed images into train, val and test, so that training never sees a held-out pair."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from types import MappingProxyType
from typing import NamedTuple

from primprep.engine.ledger import Ledger
from primprep.engine.results import Results
from primprep.sources.corpus import Media, Text, captions, exclude_media
from primprep.splits.exported import CompositionSplit
from primprep.splits.holdout import Holdout
from primprep.splits.image_lists import ImageLists
from primprep.splits.pair_limit import drop_if_over_limit
from primprep.splits.pair_lists import BarePair, PairLists, Phrase, is_nominal, lemmas_of, phrase_of
from primprep.splits.set_aside import set_aside

SPLITS = ("train", "val", "test")
NOVELTIES = ("seen", "novel", "unseen")

HELD_OUT = "held out"
_NO_PAIR = "no pair"
_UNLISTED = "not in the image lists"


class Caption(NamedTuple):
    text: Text
    pairs: list[BarePair]
    """Those that become items."""
    heldout: frozenset[str]
    """The held-out pairs that it has, even where the tagger did not take the noun for one."""


# Nearly every caption has none, and each empty set of its own would take 216 bytes.
_NONE: frozenset[str] = frozenset()


class ParsedImage(NamedTuple):
    media: Media
    captions: list[Caption]

    @property
    def heldout(self) -> frozenset[str]:
        return _NONE.union(*[caption.heldout for caption in self.captions])

    def with_only(self, captions: list[Caption]) -> "ParsedImage":
        texts = [caption.text for caption in captions]
        return ParsedImage(replace(self.media, texts=texts), captions)


def pairs_of(images: Iterable[ParsedImage]) -> Iterator[BarePair]:
    return chain.from_iterable(caption.pairs for image in images for caption in image.captions)


def with_pairs(media: list[Media], parsed: Results[str], holdout: Holdout) -> list[ParsedImage]:
    found = PairLists(parsed, captions(media))
    heldout = (
        frozenset(chain.from_iterable(map(holdout.match, pairs))) if pairs else _NONE
        for pairs in found.where(holdout.match)
    )
    texts = chain.from_iterable(record.texts for record in media)
    every = map(Caption, texts, found.where(is_nominal), heldout)
    return [ParsedImage(record, list(islice(every, len(record.texts)))) for record in media]


def limit_pairs(
    images: list[ParsedImage], ledger: Ledger
) -> tuple[list[ParsedImage], list[ParsedImage]]:
    """The images without their captions that have too many pairs, and with only those."""
    kept, lost = [], []
    for image in images:
        media, captions = image
        over = [
            each
            for each in captions
            if drop_if_over_limit(media.id, each.text.id, len(each.pairs), ledger)
        ]
        if over:
            lost.append(image.with_only(over))
        kept.append(image.with_only([c for c in captions if c not in over]) if over else image)
    return kept, lost


@dataclass
class Splits:
    holdout: Holdout
    images: dict[str, list[ParsedImage]] = field(default_factory=lambda: {s: [] for s in SPLITS})
    seen: set[tuple[str, str]] = field(default_factory=set)
    disagreements: Counter[str] = field(default_factory=Counter)
    """Images on which the parser and the published lists differ."""
    val_holdout: Holdout | None = None
    """The pairs that are held out for val, if any."""

    def pairs(self, split: str) -> Iterable[BarePair]:
        return pairs_of(self.images[split])

    def items(self, split: str) -> Iterator[tuple[str, ...]]:
        """Each item's media id, text id, modifier, noun and kind."""
        for image in self.images[split]:
            for caption in image.captions:
                for pair in caption.pairs:
                    yield image.media.id, caption.text.id, pair.modifier, pair.noun, pair.kind

    def holdout_of(self, split: str) -> Holdout:
        """The pairs that are novel in the split."""
        return self.val_holdout if split == "val" and self.val_holdout else self.holdout

    def novelty_counts(self, split: str) -> dict[str, int]:
        holdout, counts = self.holdout_of(split), dict.fromkeys(NOVELTIES, 0)
        for pair, count in Counter(self.pairs(split)).items():
            counts[novelty(phrase_of(pair), holdout, self.seen)] += count
        return counts


def novelty(phrase: Phrase, holdout: Holdout, seen: Container[tuple[str, str]]) -> str:
    if phrase in holdout.counts_as:
        return "novel"
    return "seen" if phrase[:2] in seen else "unseen"


def split_images(
    images: list[ParsedImage],
    roles: Mapping[str, str],
    holdout: Holdout,
    lists: ImageLists | CompositionSplit | None,
    seed: int,
    ledger: Ledger,
    also_removed: Mapping[str, str] = MappingProxyType({}),
    test_removed: bool = False,
) -> Splits:
    """`roles` maps the source's splits to ours. One that it lacks is set aside from training.

    `also_removed` gives the reason, by id, why other images count as having a held-out pair.
    With `test_removed`, the images that are removed for a held-out pair go to the test split.
    """
    splits = Splits(holdout)
    media = [image.media for image in images]
    given = [roles[record.split] for record in media] if lists else assign_roles(media, roles, seed)
    for image, role in zip(images, given, strict=True):
        if isinstance(lists, CompositionSplit):
            fate = _exported_fate(image, lists, splits.disagreements)
        elif lists:
            fate = _listed_fate(image, role, lists, splits.disagreements)
        else:
            fate = _fate(image, role, also_removed)
        if test_removed and fate not in (*SPLITS, _UNLISTED):
            fate = "test"
        if fate not in SPLITS:
            exclude_media(ledger, image.media, fate)
        elif kept := _with_items(image, fate, ledger):
            splits.images[fate].append(kept)

    if isinstance(lists, ImageLists) or (lists is None and "val" not in roles.values()):
        training = splits.images["train"]
        aside = set_aside([image.media.id for image in training], "val", seed)
        splits.images["val"] = [image for image in training if image.media.id in aside]
        splits.images["train"] = [image for image in training if image.media.id not in aside]
    splits.seen = set(map(lemmas_of, splits.pairs("train")))
    return splits


def assign_roles(media: list[Media], roles: Mapping[str, str], seed: int) -> list[str]:
    """Each image's split before any pair is held out, with a test split set aside if need be."""
    aside: set[str] = set()
    if "test" not in roles.values():
        aside = set_aside([m.id for m in media if roles[m.split] == "train"], "test", seed)
    return ["test" if record.id in aside else roles[record.split] for record in media]


def _fate(image: ParsedImage, role: str, also_removed: Mapping[str, str]) -> str:
    """A split, or the reason for entering none. Val is cleared too, as it chooses checkpoints."""
    if role == "test":
        return role
    return HELD_OUT if image.heldout else also_removed.get(image.media.id, role)


def _listed_fate(
    image: ParsedImage, role: str, lists: ImageLists, disagreements: Counter[str]
) -> str:
    if image.media.id in lists.test:
        fate = "test"
    elif image.media.id in lists.removed:
        fate = HELD_OUT
    else:
        fate = "train" if image.media.id in lists.train else _UNLISTED

    listed_with_pair = fate in ("test", HELD_OUT)
    if listed_with_pair != bool(image.heldout):
        finder = "the lists" if listed_with_pair else "the parser"
        disagreements[f"{role} images in which only {finder} found a held-out pair"] += 1
    return fate


def _exported_fate(
    image: ParsedImage, exported: CompositionSplit, disagreements: Counter[str]
) -> str:
    fate = exported.split_of.get(image.media.id, HELD_OUT if image.heldout else _UNLISTED)
    if fate in ("train", "val") and image.heldout:
        disagreements[f"{fate} images in which only the parser found a held-out pair"] += 1
    return fate


def _with_items(image: ParsedImage, split: str, ledger: Ledger) -> ParsedImage | None:
    """The image with only the captions that give items, or None if there are none."""
    # Image lists can put an image in training despite a held-out pair. That caption stays out.
    allowed = [caption for caption in image.captions if split == "test" or not caption.heldout]
    kept = [caption for caption in allowed if caption.pairs]
    ledger.exclude("text", HELD_OUT, len(image.captions) - len(allowed))
    ledger.exclude("text", _NO_PAIR, len(allowed) - len(kept))
    if kept:
        # The dataset also keeps the captions that have no pair, in its table of media.
        media = (
            image.media if len(allowed) == len(image.captions) else image.with_only(allowed).media
        )
        return ParsedImage(media, kept)
    ledger.exclude("media", _NO_PAIR)
    ledger.exclude("box", _NO_PAIR, len(image.media.boxes))
    return None


def count_heldout(images: list[ParsedImage], holdout: Holdout) -> dict[str, dict[str, list[int]]]:
    """[images, captions] with each held-out pair, in each of the source's own splits."""
    source_splits = sorted({image.media.split for image in images})
    counts = {pair: {split: [0, 0] for split in source_splits} for pair in holdout.lemmas}
    for image in images:
        found = [pair for caption in image.captions for pair in caption.heldout]
        for pair in set(found):
            counts[pair][image.media.split][0] += 1
            counts[pair][image.media.split][1] += found.count(pair)
    return counts
