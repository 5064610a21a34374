"""Hold compositions of words out of training, to validate on queries like the novel test ones."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from primprep.sources.corpus import Media
from primschema.hashing import draw
from primschema.tasks import VAL_COMPOSITION

Composition = tuple[str, str]

_MOST_MOVED = 0.25
# A composition that many videos have would fill the split by itself.
_LARGEST_PART = 0.05
# How many training videos must still show each word of a held-out composition.
_LEAST_LEFT = 3


class Tagged(NamedTuple):
    lemmas: Sequence[str]
    xpos: Sequence[str]


def compositions_of(text: Tagged) -> Iterator[Composition]:
    """The five kinds of Charades-CG, found by Penn tags alone, as a tagger gives no parse.

    A verb goes with each noun and adverb up to the next verb. An adjective or a preposition goes
    with the next noun, and a noun with one that directly follows it.
    """
    verb, waiting, previous = None, list[str](), ("", "")
    for lemma, tag in zip(*text, strict=True):
        if tag.startswith("VB"):
            verb, waiting = lemma, []
        elif verb and tag.startswith(("NN", "RB", "RP")):
            yield verb, lemma
        if tag.startswith("NN"):
            waiting += [previous[0]] if previous[1].startswith("NN") else []
            yield from ((word, lemma) for word in waiting)
            waiting = []
        elif tag.startswith(("JJ", "IN")):
            waiting.append(lemma)
        previous = lemma, tag


def hold_out_compositions(
    splits: Mapping[str, list[Media]], tagged: Mapping[str, Tagged], seed: int
) -> tuple[dict[str, list[Media]], list[Composition]]:
    """Move some training media out, so that training lacks some compositions.

    Their texts that have such a composition form a new split, and their other texts join val.
    `tagged` is by text. Returns the new splits, and the compositions.
    """
    found = {text: set(compositions_of(words)) for text, words in tagged.items()}
    elsewhere = {
        composition
        for name in splits.keys() - {"train"}
        for record in splits[name]
        for text in record.texts
        for composition in found[text.text]
    }
    holders: defaultdict[Composition, set[str]] = defaultdict(set)
    lemmas: defaultdict[str, set[str]] = defaultdict(set)
    for record in splits["train"]:
        for text in record.texts:
            lemmas[record.id].update(tagged[text.text].lemmas)
            for composition in found[text.text] - elsewhere:
                holders[composition].add(record.id)
    held_out = _choose(holders, lemmas, round(_MOST_MOVED * len(splits["train"])), seed)
    moved = {media_id for composition in held_out for media_id in holders[composition]}

    result = {"train": [], "val": list(splits["val"]), VAL_COMPOSITION: list[Media]()}
    for record in splits["train"]:
        if record.id not in moved:
            result["train"].append(record)
            continue
        novel = [text for text in record.texts if found[text.text] & held_out]
        result[VAL_COMPOSITION].append(replace(record, texts=novel))
        if others := [text for text in record.texts if text not in novel]:
            result["val"].append(replace(record, texts=others))
    return result | {name: splits[name] for name in splits if name not in result}, sorted(held_out)


def _choose(
    holders: Mapping[Composition, set[str]], lemmas: Mapping[str, set[str]], most: int, seed: int
) -> set[Composition]:
    """Take compositions in a random order, while at most `most` media have any of them."""
    left = Counter(lemma for own in lemmas.values() for lemma in own)
    chosen, moved, needed = set[Composition](), set[str](), set[str]()
    for composition in sorted(holders, key=lambda pair: draw(seed, VAL_COMPOSITION, *pair)):
        more = holders[composition] - moved
        if (
            len(holders[composition]) > max(_LARGEST_PART * most, 1)
            or len(moved) + len(more) > most
        ):
            continue
        lost = Counter(lemma for media_id in more for lemma in lemmas[media_id])
        words = needed.intersection(lost).union(composition)
        if all(left[word] - lost[word] >= _LEAST_LEFT for word in words):
            left.subtract(lost)
            chosen.add(composition)
            moved |= more
            needed.update(composition)
    return chosen
