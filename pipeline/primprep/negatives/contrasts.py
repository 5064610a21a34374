"""Which words contradict each other, and which can be true of the same thing."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("contrasts.toml")


@dataclass(frozen=True)
class WordClass:
    """Words that can stand in the same place. contrasts.toml explains the fields."""

    name: str
    groups: list[str]
    general: str = ""
    also: tuple[str, ...] = ()
    evident: bool = False
    dyed: bool = False
    of: str | None = None

    @cached_property
    def words(self) -> set[str]:
        return {word for group in self.groups for word in _words(group)}

    @cached_property
    def insertable(self) -> set[str]:
        return {word for group in self.groups for word in group.partition("|")[0].split()}


class Words:
    """The objects, the attributes or the actions."""

    def __init__(self, tables: Mapping[str, Any], synonyms: Iterable[Iterable[str]]) -> None:
        self.classes = {name: WordClass(name, **table) for name, table in tables.items()}
        self.class_of: dict[str, WordClass] = {}
        self.insertable = set[str]().union(*(each.insertable for each in self.classes.values()))
        self.general = {word for each in self.classes.values() for word in each.general.split()}
        # A word that is in several classes belongs to the first that can put it in.
        for members in ("insertable", "words"):
            for each in self.classes.values():
                self.class_of = dict.fromkeys(getattr(each, members), each) | self.class_of
        for each in self.classes.values():
            self.class_of |= dict.fromkeys(each.general.split(), each)
        groups = [_words(group) for each in self.classes.values() for group in each.groups]
        self._similar = _neighbours([*groups, *synonyms])
        self.rivals = cache(self._rivals)

    def __contains__(self, word: str) -> bool:
        return word in self.class_of

    def class_name(self, word: str) -> str | None:
        return self.class_of[word].name if word in self.class_of else None

    def similar(self, word: str) -> set[str]:
        """The word, and those that can be true wherever it is."""
        return self._similar.get(word) or {word}

    def differ(self, word: str, other: str) -> bool:
        """Whether nothing can be both."""
        if word not in self or other not in self or other in self.similar(word):
            return False
        is_general = word in self.general or other in self.general
        return not (is_general and self.class_of[word] is self.class_of[other])

    def _rivals(self, word: str) -> frozenset[str]:
        """The words that can replace this one."""
        if word not in self:
            return frozenset()
        own = self.class_of[word]
        classes = [own, *(self.classes[name] for name in own.also)]
        return frozenset(w for each in classes for w in each.insertable if self.differ(word, w))


class Relations:
    def __init__(self, table: Mapping[str, Any]) -> None:
        self._similar = _neighbours(map(_phrases, table["similar"]))
        self._opposites = defaultdict(list)
        for rule in table["opposites"]:
            for phrase in _phrases(rule["these"]):
                self._opposites[phrase].append(
                    (_phrases(rule["those"]), rule.get("of", "").split())
                )
        opposites = (p for rules in self._opposites.values() for those, _ in rules for p in those)
        self.phrases = {*self._similar, *self._opposites, *opposites}

    def similar(self, phrase: str) -> set[str]:
        return self._similar.get(phrase) or {phrase}

    def opposites(self, phrase: str, noun: str, its_class: str | None) -> set[str]:
        return {
            opposite
            for those, nouns in self._opposites.get(phrase, ())
            if not nouns or noun in nouns or its_class in nouns
            for opposite in those
        }


class Contrasts:
    def __init__(self, synonyms: Mapping[str, Mapping[str, Iterable[str]]]) -> None:
        """`synonyms` has a dataset's own lists, which add to those of contrasts.toml."""
        tables = tomllib.loads(FILE.read_text(encoding="utf-8"))
        self.objects = Words(tables["objects"], synonyms.get("nouns", {}).values())
        self.attributes = Words(tables["attributes"], synonyms.get("adjectives", {}).values())
        self.actions = Words(tables["actions"], synonyms.get("verbs", {}).values())
        self.relations = Relations(tables["relations"])
        self.conspicuous = frozenset(tables["conspicuous"].split())
        self.vague = frozenset(tables["vague"].split())
        self.paired = frozenset(tables["paired"].split())
        self.idioms = frozenset(tables["idioms"])
        people = self.objects.classes["people"]
        self.people = frozenset([*people.words, *people.general.split()])
        self._ageless = self.objects.similar("child") | {"crowd", "group", "family"}
        self.listed = frozenset().union(
            self.objects.class_of,
            self.attributes.class_of,
            self.actions.class_of,
            self.relations.phrases,
        )

    def suits(self, attribute: str, noun: str) -> bool:
        """Whether the attribute has its listed sense. Of people, "black" and "little" do not."""
        its_class = self.attributes.class_of[attribute]
        if noun in self.people:
            is_ageless = its_class.name == "ages" and noun in self._ageless
            return its_class.of != "things" and not is_ageless
        # Land and water have many colours at once.
        is_mottled = its_class.name == "colours" and self.objects.class_name(noun) == "terrain"
        return its_class.of != "people" and not is_mottled

    def is_being(self, noun: str) -> bool:
        return self.objects.class_name(noun) in ("people", "animals")

    def is_dyed(self, noun: str) -> bool:
        return noun in self.objects and self.objects.class_of[noun].dyed

    def is_worn(self, noun: str) -> bool:
        return self.objects.class_name(noun) in ("garments", "legwear", "footwear", "accessories")


def _words(group: str) -> list[str]:
    return group.replace("|", " ").split()


def _phrases(listed: str) -> list[str]:
    return listed.split(", ")


def _neighbours(groups: Iterable[Iterable[str]]) -> dict[str, set[str]]:
    neighbours: defaultdict[str, set[str]] = defaultdict(set)
    for group in map(set, groups):
        for word in group:
            neighbours[word] |= group
    return dict(neighbours)
