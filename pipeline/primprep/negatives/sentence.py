"""A text's phrases, and the contexts that each of its words stands in."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType

from primprep.language.rules import find_pairs
from primprep.language.tokens import Token
from primprep.negatives.contrasts import Contrasts
from primprep.negatives.links import PREPOSITIONS, Link, find_links

_MODIFIERS = frozenset({"JJ", "JJR", "JJS", "VBN", "VBG"})
_LONGEST_PREPOSITION = 3
_YOUNG = ("young", "little", "small")


@dataclass
class Phrase:
    """A noun phrase. In "a red tennis ball", start is "a", name is "tennis" and head is "ball"."""

    start: int
    name: int
    head: int
    modifiers: list[int]
    governor: int | None = None
    """The verb or noun that comes before it, or before its preposition."""
    preposition: int | None = None
    is_idiom: bool = False
    attributes: list[int] = field(default_factory=list)
    """The modifiers that can be changed on their own."""


class Sentence:
    """A parsed text. A word is known by its position among the tokens.

    Attributes:
        words: The lemmas. A preposition of several words stands whole at the first of them.
        pairs: The positions of each adjective or verb, and of the noun that it is said of.
    """

    def __init__(self, text: str, tokens: Sequence[Token], contrasts: Contrasts) -> None:
        self.text, self.tokens, self.contrasts = text, tokens, contrasts
        self.forms = [token.text.lower() for token in tokens]
        self.tags = [token.xpos for token in tokens]
        self.words = [self._word(token) for token in tokens]
        self.preposition_ends = dict(self._prepositions())
        self.phrases = list(self._phrases())
        self.phrase_at = {phrase.head: phrase for phrase in self.phrases}
        inside = {place for each in self.phrases for place in range(each.start, each.head + 1)}
        self.verbs = [
            place
            for place, token in enumerate(tokens)
            if token.upos == "VERB" and place not in inside
        ]
        self.pairs = {
            (pair.modifier_index, pair.noun_index)
            for pair in find_pairs(tokens)
            if pair.noun_index in self.phrase_at and pair.modifier_index not in inside
        }
        self.pairs |= {(place, each.head) for each in self.phrases for place in each.modifiers}
        self._attach_phrases()
        self._links: defaultdict[int, list[Link]] = defaultdict(list)
        for link, places in find_links(self):
            for place in places:
                self._links[place].append(link)

    def tag(self, place: int) -> str:
        """Outside the text, it is that of a full stop."""
        return self.tags[place] if 0 <= place < len(self.tags) else "."

    def form(self, place: int) -> str:
        return self.forms[place] if 0 <= place < len(self.forms) else ""

    @property
    def linked(self) -> list[int]:
        return list(self._links)

    def contexts(self, place: int, changed: Mapping[int, str] = MappingProxyType({})) -> list[str]:
        """What a word must have been seen with, to stand here. Such as "takes ride _"."""
        contexts = []
        for label, *places in self._links.get(place, ()):
            words = [changed.get(each) or self.words[each] for each in places]
            if label == "is" and (sort := self._sort_that_fits_any(*words)):
                contexts.append("is _ dyed" if place == places[0] else f"is {sort} _")
                continue
            if label == "before a" and place == places[0] and self.contrasts.is_dyed(words[1]):
                words[1] = self.contrasts.objects.class_of[words[1]].name
            gaps = (
                "_" if at == place else self.vague(w) for at, w in zip(places, words, strict=True)
            )
            contexts.append(" ".join([label, *gaps]))
        return contexts

    def _sort_that_fits_any(self, modifier: str, noun: str) -> str | None:
        """A made thing can have any colour or size, whether or not one has been seen with it."""
        sort = self.contrasts.attributes.class_name(modifier)
        is_free = sort == "colours" or (sort == "sizes" and not self.contrasts.is_worn(noun))
        return sort if is_free and self.contrasts.is_dyed(noun) else None

    def vague(self, word: str) -> str:
        """What one person has been seen to do, any other can."""
        return "person" if word in self.contrasts.people else word

    def can_describe(self, phrase: Phrase, noun: str) -> bool:
        """Whether the phrase's attributes would keep their sense before another noun."""
        words, contrasts = (self.words[place] for place in phrase.modifiers), self.contrasts
        return all(
            contrasts.suits(word, noun) or (word in _YOUNG and noun in contrasts.people)
            for word in words
            if word in contrasts.attributes
        )

    def ends_idiom(self, place: int) -> bool:
        return f"{self.form(place - 1)} {self.form(place)}" in self.contrasts.idioms

    def object_of(self, verb: int) -> Phrase | None:
        direct = (each for each in self.phrases if each.preposition is None)
        return next((each for each in direct if each.governor == verb), None)

    def _word(self, token: Token) -> str:
        # "Older" is not "old", and "shorts" are not "short".
        form = token.text.lower()
        is_own_word = token.xpos == "NNS" and form in self.contrasts.objects
        return form if token.upos == "ADJ" or is_own_word else token.lemma

    def _prepositions(self) -> Iterator[tuple[int, int]]:
        place = 0
        while place < len(self.forms):
            for end in range(place + _LONGEST_PREPOSITION, place + 1, -1):
                phrase = " ".join(self.forms[place:end])
                if end <= len(self.forms) and phrase in self.contrasts.relations.phrases:
                    self.words[place:end] = [phrase, *[""] * (end - place - 1)]
                    self.tags[place:end] = ["IN"] * (end - place)
                    break
            else:
                end = place + 1
            if self.tags[place] in PREPOSITIONS:
                yield place, end
            place = end

    def _phrases(self) -> Iterator[Phrase]:
        for head, token in enumerate(self.tokens):
            is_last = not self.tag(head + 1).startswith(("NN", "HYPH"))
            if self.tags[head].startswith("NN") and is_last and token.deprel != "compound":
                yield self._phrase(head)

    def _phrase(self, head: int) -> Phrase:
        attributes, name = self.contrasts.attributes, head
        while self.tag(name - 1).startswith("NN") and self.words[name - 1] not in attributes:
            name -= 1
        start = name
        while start and self._continues(start - 1):
            start -= 1
        modifiers = [p for p in range(start, name) if self.tags[p] not in ("CC", ",", "HYPH")]
        if self.tag(start - 1) == "CD":
            start -= 1
            modifiers.insert(0, start)
        if self.tag(start - 1) in ("DT", "PRP$"):
            start -= 1
        phrase = Phrase(start, name, head, modifiers)
        phrase.is_idiom = self.ends_idiom(head)
        if not phrase.is_idiom:
            phrase.attributes = [place for place in modifiers if self._stands_alone(place, head)]
        return phrase

    def _continues(self, place: int) -> bool:
        """Whether this token is one of the modifiers before a noun."""
        tag, token = self.tags[place], self.tokens[place]
        if tag in ("CC", ","):
            return self.tag(place - 1) == "JJ" and self.tag(place + 1) in _MODIFIERS
        if tag == "HYPH" or self.tag(place + 1) == "HYPH":
            return True
        if tag.startswith("NN"):
            return token.deprel == "compound"
        return tag.startswith("JJ") or (tag in _MODIFIERS and token.deprel in ("amod", "compound"))

    def _stands_alone(self, place: int, head: int) -> bool:
        """Not so in "red-haired", "snow covered", "light blue" or "three year old"."""
        word = self.words[place]
        return (
            word in self.contrasts.attributes
            and (
                self.tags[place] in ("JJ", "JJR", "CD")
                or word in self.contrasts.attributes.insertable
            )
            and self.contrasts.suits(word, self.words[head])
            and self.tag(place - 1) not in ("HYPH", "NN", "NNS", "RB")
            and self.tag(place + 1) != "HYPH"
            and (self.form(place + 1) == "red" or not self.form(place + 1).endswith("ed"))
            and word not in ("light", "dark", "pale", "bright")
        )

    def _attach_phrases(self) -> None:
        starts = {end: start for start, end in self.preposition_ends.items()}
        for phrase in self.phrases:
            phrase.preposition = starts.get(phrase.start)
            before = (phrase.start if phrase.preposition is None else phrase.preposition) - 1
            if phrase.preposition is not None and before - 1 in self.verbs:
                before -= self.tag(before) in ("RP", "RB", "IN")  # "Sits down on"
            if before in self.verbs or (
                phrase.preposition is not None and before in self.phrase_at
            ):
                phrase.governor = before
