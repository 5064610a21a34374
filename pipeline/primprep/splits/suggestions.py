"""Choose pairs to hold out together: each is in the test, and its words stay in training."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from primprep.language.synonyms import Synonyms
from primprep.splits.holdout import Holdout
from primprep.splits.pair_lists import BarePair

# Without a further word, these say nothing that a picture could show.
_EMPTY_MODIFIERS = {
    *("another", "different", "few", "first", "least", "many", "more", "most", "next", "other"),
    *("own", "same", "second", "several", "third", "various"),
    *("appear", "be", "do", "get", "go", "have", "look", "make", "seem", "take", "try", "use"),
    *("haired", "sleeved", "wear"),
}
_EMPTY_NOUNS = {"bunch", "couple", "group", "lot", "other", "pair", "thing"}
_MOST_PAIRS_OF_A_WORD = 3

ImagePairs = Sequence[BarePair]
"""All the pairs of one image's captions."""
_Word = tuple[str, str]
"""Its role, modifier or noun, and its lemma."""


class Limits(NamedTuple):
    how_many: int
    min_test_images: int
    min_train_images: int
    max_removed: float


class Suggestion(NamedTuple):
    pair: str
    test_images: int
    removed_images: int
    """Training images that have the pair."""
    modifier_images: int
    """Training images that still have the word in a pair, once all the suggestions are held out."""
    noun_images: int


def suggest_pairs(
    train: Sequence[ImagePairs],
    test: Sequence[ImagePairs],
    synonyms: Synonyms,
    limits: Limits,
    taken: Holdout | None = None,
) -> tuple[list[Suggestion], int]:
    """The suggestions, and how many training images they remove between them.

    No phrase counts as both a suggestion and one of the pairs in `taken`.
    """
    holdout = Holdout(_candidates(test, synonyms, limits.min_test_images), synonyms)
    tested, trained = _images_by_pair(test, holdout), _images_by_pair(train, holdout)
    showing = _images_by_word(train, holdout)
    barred = list(taken.lemmas.values()) if taken else []
    budget = limits.max_removed * len(train)

    def rank(pair: str) -> tuple[float, ...]:
        """Those within an even share of the budget, best tested first; then the cheapest."""
        excess = max(len(trained[pair]) - budget / limits.how_many, 0)
        return excess, -len(tested[pair]), len(trained[pair])

    def stays_covered(word: _Word, removed: set[int]) -> bool:
        left = len(showing[word]) - len(showing[word] & removed)
        return left >= max(limits.min_train_images, len(showing[word]) / 2)

    chosen: list[str] = []
    removed: set[int] = set()
    for pair in sorted(holdout.lemmas, key=rank):
        uses = Counter(word for other in (pair, *chosen) for word in _words(other))
        if (
            len(tested[pair]) >= limits.min_test_images
            and max(uses.values()) <= _MOST_PAIRS_OF_A_WORD
            and not any(_overlap(holdout.lemmas[pair], other) for other in barred)
            and len(with_it := removed | trained[pair]) <= budget
            and all(stays_covered(word, with_it) for word in uses)
        ):
            chosen.append(pair)
            barred.append(holdout.lemmas[pair])
            removed = with_it
        if len(chosen) == limits.how_many:
            break

    def describe(pair: str) -> Suggestion:
        left = (len(showing[word] - removed) for word in _words(pair))
        return Suggestion(pair, len(tested[pair]), len(trained[pair]), *left)

    return sorted(map(describe, chosen), key=lambda s: (-s.test_images, s.pair)), len(removed)


def _candidates(test: Iterable[ImagePairs], synonyms: Synonyms, least: int) -> list[str]:
    """Pairs that enough test images have, each word by the head of its synonym list."""
    heads = {"adjective": _heads(synonyms.adjectives), "verb": _heads(synonyms.verbs)}
    noun_heads = _heads(synonyms.nouns)
    images = Counter(
        name
        for pairs in test
        for name in {
            f"{modifier} {noun}"
            for pair in pairs
            for modifier in heads[pair.kind].get(pair.modifier, [pair.modifier])
            for noun in noun_heads.get(pair.noun, [pair.noun])
            if pair.nominal and _can_be_seen(modifier, noun)
        }
    )
    return [name for name, count in images.items() if count >= least]


def _can_be_seen(modifier: str, noun: str) -> bool:
    is_empty = modifier in _EMPTY_MODIFIERS or noun in _EMPTY_NOUNS
    return (modifier + noun).isalpha() and not is_empty


def _heads(lists: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    heads: dict[str, list[str]] = {}
    for head, words in lists.items():
        for word in words:
            heads.setdefault(word, []).append(head)
    return heads


def _images_by_pair(images: Iterable[ImagePairs], holdout: Holdout) -> defaultdict[str, set[int]]:
    """By the build's own matching, so that these are the images that it would count."""
    found: defaultdict[str, set[int]] = defaultdict(set)
    for number, pairs in enumerate(images):
        for pair in pairs:
            for name in holdout.match(pair):
                found[name].add(number)
    return found


def _images_by_word(images: Iterable[ImagePairs], holdout: Holdout) -> defaultdict[_Word, set[int]]:
    counts_as: defaultdict[tuple[str, str], set[_Word]] = defaultdict(set)
    for name, lemmas in holdout.lemmas.items():
        modifier, noun = _words(name)
        for part, word in (("adjective", modifier), ("verb", modifier), ("noun", noun)):
            for lemma in lemmas[part]:
                counts_as[part, lemma].add(word)
    found: defaultdict[_Word, set[int]] = defaultdict(set)
    for number, pairs in enumerate(images):
        for pair in pairs:
            if pair.nominal:
                for word in counts_as[pair.kind, pair.modifier] | counts_as["noun", pair.noun]:
                    found[word].add(number)
    return found


def _words(pair: str) -> tuple[_Word, _Word]:
    modifier, noun = pair.split()
    return ("modifier", modifier), ("noun", noun)


def _overlap(one: Mapping[str, list[str]], two: Mapping[str, list[str]]) -> bool:
    """Whether one phrase counts as both, as "tall boy" does for tall man and tall child."""
    shared = {part: not set(one[part]).isdisjoint(two[part]) for part in one}
    return shared["noun"] and (shared["adjective"] or shared["verb"])
