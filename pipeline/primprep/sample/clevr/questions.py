"""Questions about a scene of solids. None names the attribute that it asks for.

As in CLOSURE, the held-out families use "the same ... as" in positions where training never does.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from random import Random
from typing import NamedTuple

from primprep.sample.clevr.solids import ATTRIBUTES, RELATIONS, Scene, Solid

_ATTEMPTS = 20
_PREPOSITIONS = {"left": "left of", "right": "right of", "front": "in front of", "behind": "behind"}


class Question(NamedTuple):
    text: str
    answer: str


class Reference(NamedTuple):
    """A phrase that fits one solid alone, and that solid's index."""

    text: str
    solid: int


class Unaskable(Exception):
    """The random choices made no question with a single answer."""


# The set holds the attributes that the phrase must not give away.
Referrer = Callable[[Scene, Random, set[str]], Reference]
Template = Callable[[Scene, Random], Question]


def ask(template: Template, times: int, scene: Scene, random: Random) -> list[Question]:
    """Up to `times` different questions. Some scenes allow fewer."""
    questions: dict[Question, None] = {}
    for _ in range(_ATTEMPTS * times):
        with suppress(Unaskable):
            questions[template(scene, random)] = None
        if len(questions) == times:
            break
    return list(questions)


def noun_phrase(traits: Mapping[str, str]) -> str:
    adjectives = [traits[name] for name in ("size", "color", "material") if name in traits]
    return " ".join([*adjectives, traits.get("shape", "thing")])


def _named(scene: Scene, random: Random, hidden: set[str]) -> Reference:
    solid = random.choice(scene["objects"])
    allowed = [name for name in ATTRIBUTES if name not in hidden]
    chosen = random.sample(allowed, min(len(allowed), random.randint(1, 2)))
    traits = {name: solid[name] for name in chosen}
    return Reference(f"the {noun_phrase(traits)}", _only(list(_having(traits, scene))))


def _beside(inner: Referrer, scene: Scene, random: Random, hidden: set[str]) -> Reference:
    anchor, relation = inner(scene, random, hidden), random.choice(RELATIONS)
    solid = _only(scene["relationships"][relation][anchor.solid])
    return Reference(f"the thing {_PREPOSITIONS[relation]} {anchor.text}", solid)


def _matching(inner: Referrer, scene: Scene, random: Random, hidden: set[str]) -> Reference:
    shared = random.choice([name for name in ATTRIBUTES if name not in hidden])
    anchor = inner(scene, random, hidden | {shared})
    alike = _having({shared: scene["objects"][anchor.solid][shared]}, scene)
    solid = _only([index for index in alike if index != anchor.solid])
    return Reference(f"the other thing that is the same {shared} as {anchor.text}", solid)


def _query(refer: Referrer, scene: Scene, random: Random) -> Question:
    asked = random.choice(list(ATTRIBUTES))
    subject = refer(scene, random, {asked})
    return Question(f"What {asked} is {subject.text}?", scene["objects"][subject.solid][asked])


def _compare(first: Referrer, second: Referrer, scene: Scene, random: Random) -> Question:
    asked = random.choice(("size", "material"))  # With two values, yes is as likely as no.
    one, other = first(scene, random, {asked}), second(scene, random, {asked})
    if one.solid == other.solid:
        raise Unaskable
    same = scene["objects"][one.solid][asked] == scene["objects"][other.solid][asked]
    return Question(f"Do {one.text} and {other.text} have the same {asked}?", _yes_or_no(same))


def _exist(scene: Scene, random: Random) -> Question:
    solid = random.choice(scene["objects"])
    traits = {name: solid[name] for name in ("color", random.choice(list(ATTRIBUTES)))}
    present = random.random() < 0.5
    while not present and list(_having(traits, scene)):
        traits = {name: random.choice(ATTRIBUTES[name]) for name in traits}
    return Question(f"Is there a {noun_phrase(traits)}?", _yes_or_no(present))


def _count(scene: Scene, random: Random) -> Question:
    name = random.choice(("size", "material", "shape"))
    traits = {name: random.choice(ATTRIBUTES[name])}
    count = len(list(_having(traits, scene)))
    return Question(f"How many {noun_phrase(traits)}s are there?", str(count))


def _having(traits: Solid, scene: Scene) -> Iterator[int]:
    for index, solid in enumerate(scene["objects"]):
        if traits.items() <= solid.items():
            yield index


def _only(solids: list[int]) -> int:
    if len(solids) != 1:
        raise Unaskable
    return solids[0]


def _yes_or_no(truth: bool) -> str:
    return "yes" if truth else "no"


_spatial, _matched = partial(_beside, _named), partial(_matching, _named)

# Each template, and how many of its questions an image gets.
TEMPLATES: list[tuple[Template, int]] = [
    (partial(_query, _named), 7),
    (_exist, 3),
    (_count, 1),
    (partial(_query, _spatial), 2),
    (partial(_query, _matched), 1),
    (partial(_compare, _named, _named), 1),
    (partial(_compare, _spatial, _named), 1),
]
HELD_OUT_TEMPLATES: dict[str, Template] = {
    "compare_mat": partial(_compare, _matched, _named),
    "compare_mat_spa": partial(_compare, _matched, _spatial),
    "embed_spa_mat": partial(_query, partial(_matching, _spatial)),
    "embed_mat_spa": partial(_query, partial(_beside, _matched)),
}
