"""What happens in a video: animals come on one at a time, and each does one thing."""

from itertools import product
from random import Random
from typing import NamedTuple

from primprep.sample.shapes import COLOURS

FRAME_RATE = 4
ANIMALS = ("cat", "dog", "horse", "bird")
# Each verb's object, and a synonym that training never uses.
ACTIONS = {
    "jumps": ("over a fence", "leaps"),
    "sleeps": ("on a mat", "naps"),
    "swims": ("in a pond", "paddles"),
    "climbs": ("a ladder", "ascends"),
}
# Colours and animals that meet only in the novel_composition split.
HELD_OUT = {("red", "dog"), ("blue", "horse"), ("green", "cat"), ("yellow", "bird")}

_VIDEO_FRAMES = (8 * FRAME_RATE, 16 * FRAME_RATE)
_EVENT_FRAMES = (6, 18)
_PAUSE_FRAMES = (0, 5)
_ECHO_CHANCE = 0.5


class Act(NamedTuple):
    colour: str
    animal: str
    verb: str

    @property
    def is_held_out(self) -> bool:
        return (self.colour, self.animal) in HELD_OUT


class Event(NamedTuple):
    act: Act
    frames: range


class Story(NamedTuple):
    frame_count: int
    events: list[Event]


_ACTS = [Act(*words) for words in product(COLOURS, ANIMALS, ACTIONS)]


def random_story(random: Random, held_out_acts: int = 0) -> Story:
    frame_count = random.randint(*_VIDEO_FRAMES)
    moments = _random_moments(frame_count, random)
    acts: list[Act] = []
    for number in range(len(moments)):
        acts.append(_next_act(acts, number < held_out_acts, random))
    random.shuffle(acts)
    return Story(frame_count, [Event(*event) for event in zip(acts, moments, strict=True)])


def _random_moments(frame_count: int, random: Random) -> list[range]:
    moments: list[range] = []
    start = random.randint(*_PAUSE_FRAMES)
    while frame_count - start >= _EVENT_FRAMES[0]:
        end = min(frame_count, start + random.randint(*_EVENT_FRAMES))
        moments.append(range(start, end))
        start = end + random.randint(*_PAUSE_FRAMES)
    return moments


def _next_act(earlier: list[Act], held_out: bool, random: Random) -> Act:
    """A new act. It often shares a word with an earlier one, so one word is seldom enough."""
    fresh = [act for act in _ACTS if act.is_held_out == held_out and act not in earlier]
    if earlier and random.random() < _ECHO_CHANCE:
        word = random.choice(random.choice(earlier))
        fresh = [act for act in fresh if word in act] or fresh
    return random.choice(fresh)


def sentence(act: Act, *, novel_word: bool = False) -> str:
    place, synonym = ACTIONS[act.verb]
    return f"a {act.colour} {act.animal} {synonym if novel_word else act.verb} {place}."
