"""The held-out pairs and synonyms that a manifest records.

The audit matches them with its own code. If it shared the build's, a bug there would go unseen.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from primprep.audit.contents import among, tuples
from primschema import Dataset, DatasetError
from primschema.manifest import MANIFEST_NAME

Lemmas = tuple[str, str, str]
"""A pair's kind, modifier and noun."""

_KINDS = ("adjective", "verb")


class _Words(BaseModel):
    adjective: list[str]
    verb: list[str]
    noun: list[str]


class _Lists(BaseModel):
    adjectives: dict[str, list[str]] = {}
    verbs: dict[str, list[str]] = {}
    nouns: dict[str, list[str]] = {}


class _Settings(BaseModel):
    heldout_pairs: dict[str, _Words] = {}
    val_pairs: dict[str, _Words] = {}
    synonym_lists: _Lists = _Lists()


@dataclass(frozen=True)
class HeldOutPairs:
    pairs: dict[str, dict[str, set[str]]]
    """For each held-out pair, the lemmas that count as its `adjective`, `verb` and `noun`."""
    synonyms: dict[str, dict[str, list[str]]]
    """For each of those three roles, the synonym lists by head word."""

    @classmethod
    def of(cls, dataset: Dataset, *, for_val: bool = False) -> "HeldOutPairs":
        """The test's pairs, or those that `val_compositions=` held out."""
        try:
            settings = _Settings.model_validate(dataset.manifest.settings)
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise DatasetError(
                f"{dataset.path(MANIFEST_NAME)} is damaged at settings.{place}. Build it again."
            ) from None
        synonyms = {role: getattr(settings.synonym_lists, f"{role}s") for role in (*_KINDS, "noun")}
        pairs = {}
        for name, words in (settings.val_pairs if for_val else settings.heldout_pairs).items():
            modifier, _, noun = name.partition(" ")
            pairs[name] = {
                role: {*getattr(words, role), *lists.get(noun if role == "noun" else modifier, ())}
                for role, lists in synonyms.items()
            }
        return cls(pairs, synonyms)

    @cached_property
    def counts_as(self) -> dict[Lemmas, list[str]]:
        """Every held-out combination of synonyms, with the names of the pairs that it matches."""
        found = defaultdict(list)
        for name, words in sorted(self.pairs.items()):
            for kind in _KINDS:
                for modifier, noun in product(words[kind], words["noun"]):
                    found[kind, modifier, noun].append(name)
        return dict(found)

    def modifiers(self, pair: str) -> set[str]:
        return self.pairs[pair]["adjective"] | self.pairs[pair]["verb"]

    def with_synonyms(self, pair: Lemmas) -> set[Lemmas]:
        """The pair and every pair of synonyms of its words, both as adjective and as verb pairs."""
        kind, modifier, noun = pair
        return set(product(_KINDS, self._related(modifier, kind), self._related(noun, "noun")))

    def _related(self, word: str, role: str) -> set[str]:
        lists = self.synonyms.get(role, {}).values()
        return {word}.union(*(words for words in lists if word in words))


def items_of_pairs(
    items: pa.Table, pairs: Collection[Lemmas], *columns: str
) -> Iterator[tuple[Any, ...]]:
    """The kind, modifier, noun and given columns of each item whose pair is one of `pairs`."""
    table = items.select(["kind", "modifier", "noun", *columns])
    for column, part in (("modifier", 1), ("noun", 2)):
        table = table.filter(among(column, {pair[part] for pair in pairs}))
    return (row for row in tuples(table, *table.column_names) if row[:3] in pairs)
