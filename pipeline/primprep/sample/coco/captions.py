"""Captions for a scene, in the kinds of sentence that COCO has."""

from random import Random

from primprep.sample.coco.scenes import Thing

_CAPTIONS_PER_IMAGE = 5
_SIZES = {"big": ("big", "large"), "small": ("small", "little")}
_POSES = {
    "stand": ("standing", "stands", "on the ground"),
    "sleep": ("sleeping", "sleeps", "on the ground"),
    "jump": ("jumping", "jumps", "in the air"),
    "fly": ("flying", "flies", "in the sky"),
}
_ALONE = (
    "A {thing} {place}.",
    "There is a {thing} {place}.",
    "A picture of a {thing}.",
    "The {noun} {place} is {colour}.",
    "This {noun} is {colour}.",
    "A {thing} with nothing around it.",
)
_TOGETHER = (
    "A {thing} next to a {other}.",
    "A {thing} and a {other}.",
    "There is a {thing} near a {other_noun}.",
    "The {noun} beside the {other_noun} is {colour}.",
    "A photo of a {thing} with a {other}.",
)
_IN_ACTION = (
    "A {thing} {doing} {place}.",
    "A {thing} {does} {place}.",
    "A {thing} that is {doing} {place}.",
)


def describe(things: list[Thing], random: Random) -> list[str]:
    captions: list[str] = []
    while len(captions) < _CAPTIONS_PER_IMAGE:
        caption = _caption(random.sample(things, len(things)), random)
        if caption not in captions:
            captions.append(caption)
    return captions


def _caption(things: list[Thing], random: Random) -> str:
    thing, other = things[0], things[-1]
    doing, does, place = _POSES.get(thing.pose or "", ("", "", "on the ground"))
    templates = (_TOGETHER if len(things) > 1 else _ALONE) + (_IN_ACTION if thing.pose else ())
    return random.choice(templates).format(
        thing=_phrase(thing, random),
        noun=thing.noun,
        colour=thing.colour,
        other=_phrase(other, random),
        other_noun=other.noun,
        doing=doing,
        does=does,
        place=place,
    )


def _phrase(thing: Thing, random: Random) -> str:
    size = [random.choice(_SIZES[thing.size])] if thing.size and random.random() < 0.5 else []
    return " ".join([*size, thing.colour, thing.noun])
