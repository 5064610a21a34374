"""Draw meta-learning episodes from training items.

An episode has a target pair. Its query items are of that pair; its support items have one of the
pair's words, and come from images that have neither the pair nor a synonym of it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, islice
from itertools import count as count_up
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primprep.engine.distinct import number_rows
from primprep.language.synonyms import Synonyms
from primschema.counters import item_keys, random_bits
from primschema.errors import PrimError
from primschema.hashing import draw

DEFAULT_SHOTS = 32
# The default number of shots falls until this many pairs can be targets.
_TARGETS_WANTED = 10

Rows = NDArray[np.intp]
Key = TypeVar("Key")


class Target(NamedTuple):
    modifier: str
    noun: str
    kind: str


ITEM_COLUMNS = pa.schema([(name, pa.string()) for name in ("media_id", *Target._fields)])


def item_table(items: Iterable[tuple[str, tuple[str, ...]]]) -> pa.Table:
    """A table of `ITEM_COLUMNS`, from each item's media id and pair."""
    rows = ((media_id, *pair) for media_id, pair in items)
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(ITEM_COLUMNS)))


class Pools(NamedTuple):
    """The rows that an episode's three lists may draw from."""

    support_modifier: Rows
    support_noun: Rows
    query: Rows


class _Index(Generic[Key]):
    """The rows that have each key, given each pair's key and each row's pair."""

    def __init__(self, key_of_pair: list[Key], pair_of_row: Rows) -> None:
        self._numbers: dict[Key, int] = {}
        of_pair = [self._numbers.setdefault(key, len(self._numbers)) for key in key_of_pair]
        of_row = np.array(of_pair, np.intp)[pair_of_row]
        self._rows = np.argsort(of_row, kind="stable")
        self._sizes = np.bincount(of_row)
        self._ends = np.cumsum(self._sizes)

    def __getitem__(self, key: Key) -> Rows:
        if (number := self._numbers.get(key)) is None:
            return self._rows[:0]
        return self._rows[self._ends[number] - self._sizes[number] : self._ends[number]]

    def sizes(self) -> Iterator[tuple[Key, int]]:
        return zip(self._numbers, self._sizes.tolist(), strict=True)


class EpisodeSource:
    """Training items, indexed by their words. `items` has the columns of `ITEM_COLUMNS`."""

    def __init__(self, items: pa.Table, synonyms: Synonyms) -> None:
        self._synonyms = synonyms
        self._image_of_row, images = number_rows([items["media_id"]])
        self._image_count = len(images)
        pairs = items.select(Target._fields)
        pair_of_row, examples = number_rows(pairs.columns)
        targets = list(map(Target, *pairs.take(examples).to_pydict().values()))
        self._of_pair = _Index(targets, pair_of_row)
        self._of_modifier = _Index([(t.modifier, t.kind) for t in targets], pair_of_row)
        self._of_noun = _Index([t.noun for t in targets], pair_of_row)

    def choose_shots(self, asked: int | None) -> int:
        """`asked`, if any pair has that many; by default as many as enough pairs have, or 0."""
        if asked is None:
            best = self._largest_capacities(_TARGETS_WANTED, DEFAULT_SHOTS)
            return min(best, default=0)
        (largest,) = self._largest_capacities(1, asked) or [0]
        if largest < asked:
            remedy = f"The largest is `shots={largest}`." if largest else "Leave out `shots=`."
            raise PrimError(
                f"`shots={asked}`: no training pair has that many items, with as many for each of "
                f"its words in other images. {remedy}"
            )
        return asked

    def episodes(
        self, item_ids: Sequence[str], shots: int, count: int, seed: int
    ) -> Iterator[dict[str, Any]]:
        """Targets come in shuffled rounds, so none repeats before every other has had a turn."""
        candidates = [target for target, size in self._of_pair.sizes() if size >= shots]
        # A capacity costs a pass over its words' items, so only those that come up are worked out.
        is_target = cache(lambda target: self._capacity(target) >= shots)
        if not any(map(is_target, candidates)):
            return
        keys = item_keys(item_ids)
        rounds = (
            sorted(candidates, key=lambda target: draw(seed, "targets", turn, *target))
            for turn in count_up()
        )
        targets = filter(is_target, chain.from_iterable(rounds))
        for number, target in enumerate(islice(targets, count)):
            episode: dict[str, Any] = target._asdict()
            for name, rows in self._pools(target)._asdict().items():
                bits = random_bits(keys[rows], draw(seed, name, number), 1)[:, 0]
                least = np.argpartition(bits, shots - 1)[:shots]
                episode[name] = [item_ids[row] for row in rows[least[np.argsort(bits[least])]]]
            yield episode

    def _largest_capacities(self, wanted: int, ceiling: int) -> list[int]:
        """The most shots that the best `wanted` targets allow, each at most `ceiling`."""
        best: list[int] = []
        for target, size in sorted(self._of_pair.sizes(), key=lambda entry: -entry[1]):
            if len(best) == wanted and best[-1] >= min(size, ceiling):
                break
            if capacity := min(self._capacity(target), ceiling):
                best = sorted([*best, capacity], reverse=True)[:wanted]
        return best

    def _capacity(self, target: Target) -> int:
        return min(map(len, self._pools(target)))

    def _pools(self, target: Target) -> Pools:
        lists = self._synonyms.adjectives if target.kind == "adjective" else self._synonyms.verbs
        barred = np.zeros(self._image_count, bool)
        for modifier in _related(target.modifier, lists):
            for noun in _related(target.noun, self._synonyms.nouns):
                # "An open door" and "opens a door" are one pair, as they are to `novelty`.
                for kind in ("adjective", "verb"):
                    barred[self._image_of_row[self._of_pair[Target(modifier, noun, kind)]]] = True

        def elsewhere(rows: Rows) -> Rows:
            return rows[~barred[self._image_of_row[rows]]]

        return Pools(
            elsewhere(self._of_modifier[target.modifier, target.kind]),
            elsewhere(self._of_noun[target.noun]),
            self._of_pair[target],
        )


def _related(word: str, lists: Mapping[str, Sequence[str]]) -> set[str]:
    """The word, and all that share a list with it."""
    return {word}.union(*(words for words in lists.values() if word in words))
