"""Draw meta-learning episodes from training items.

An episode has a target pair. Its query items are of that pair; its support items have one of the
pair's words, and come from images that have neither the pair nor a synonym of it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count as count_up
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from primprep.language.synonyms import Synonyms
from primschema.counters import item_keys, random_bits
from primschema.errors import PrimError
from primschema.hashing import draw

DEFAULT_SHOTS = 32
# The default number of shots falls until this many pairs can be targets.
_TARGETS_WANTED = 10

Rows = NDArray[np.intp]


class Target(NamedTuple):
    modifier: str
    noun: str
    kind: str


class Pools(NamedTuple):
    """The rows that an episode's three lists may draw from."""

    support_modifier: Rows
    support_noun: Rows
    query: Rows


class EpisodeSource:
    """Training items, given as (media id, pair) rows, indexed by their words."""

    def __init__(self, items: Iterable[tuple[str, Target]], synonyms: Synonyms) -> None:
        self._synonyms = synonyms
        image_numbers: dict[str, int] = {}
        images = []
        self._of_pair: defaultdict[Target, list[int]] = defaultdict(list)
        self._of_modifier: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._of_noun: defaultdict[str, list[int]] = defaultdict(list)
        for row, (media_id, pair) in enumerate(items):
            images.append(image_numbers.setdefault(media_id, len(image_numbers)))
            self._of_pair[pair].append(row)
            self._of_modifier[pair.modifier, pair.kind].append(row)
            self._of_noun[pair.noun].append(row)
        self._image_of_row = np.array(images, np.intp)

    def choose_shots(self, asked: int | None) -> int:
        """`asked`, if any pair has that many; by default as many as enough pairs have, or 0."""
        if asked is None:
            best = self._largest_capacities(_TARGETS_WANTED, DEFAULT_SHOTS)
            return min(best, default=0)
        (largest,) = self._largest_capacities(1, asked) or [0]
        if largest < asked:
            remedy = f"The largest is --shots {largest}." if largest else "Leave out --shots."
            raise PrimError(
                f"--shots {asked}: no training pair has that many items, with as many for each of "
                f"its words in other images. {remedy}"
            )
        return asked

    def episodes(
        self, item_ids: Sequence[str], shots: int, count: int, seed: int
    ) -> Iterator[dict[str, Any]]:
        """Targets come in shuffled rounds, so none repeats before every other has had a turn."""
        targets = [
            target
            for target, rows in self._of_pair.items()
            if len(rows) >= shots and self._capacity(target) >= shots
        ]
        if not targets:
            return
        keys = item_keys(item_ids)
        rounds = (
            sorted(targets, key=lambda target: draw(seed, "targets", turn, *target))
            for turn in count_up()
        )
        for number, target in enumerate(islice((t for turn in rounds for t in turn), count)):
            episode: dict[str, Any] = target._asdict()
            for name, rows in self._pools(target)._asdict().items():
                order = np.argsort(random_bits(keys[rows], draw(seed, name, number), 1)[:, 0])
                episode[name] = [item_ids[row] for row in rows[order[:shots]]]
            yield episode

    def _largest_capacities(self, wanted: int, ceiling: int) -> list[int]:
        """The most shots that the best `wanted` targets allow, each at most `ceiling`."""
        best: list[int] = []
        for target, rows in sorted(self._of_pair.items(), key=lambda entry: -len(entry[1])):
            if len(best) == wanted and best[-1] >= min(len(rows), ceiling):
                break
            if capacity := min(self._capacity(target), ceiling):
                best = sorted([*best, capacity], reverse=True)[:wanted]
        return best

    def _capacity(self, target: Target) -> int:
        return min(map(len, self._pools(target)))

    def _pools(self, target: Target) -> Pools:
        lists = self._synonyms.adjectives if target.kind == "adjective" else self._synonyms.verbs
        alike = [
            row
            for modifier in _related(target.modifier, lists)
            for noun in _related(target.noun, self._synonyms.nouns)
            for row in self._of_pair.get(Target(modifier, noun, target.kind), ())
        ]
        barred = self._image_of_row[alike]

        def elsewhere(rows: list[int]) -> Rows:
            candidates = np.array(rows, np.intp)
            return candidates[~np.isin(self._image_of_row[candidates], barred)]

        return Pools(
            elsewhere(self._of_modifier[target.modifier, target.kind]),
            elsewhere(self._of_noun[target.noun]),
            np.array(self._of_pair[target], np.intp),
        )


def _related(word: str, lists: Mapping[str, Sequence[str]]) -> set[str]:
    """The word, and all that share a list with it."""
    return {word}.union(*(words for words in lists.values() if word in words))
