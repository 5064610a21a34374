"""What an image's or video's texts and boxes say of it. No negative may say the same."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from primprep.negatives.contrasts import Contrasts, Words
from primprep.negatives.descriptions import descriptions, verbs_of
from primprep.negatives.sentence import Sentence


class Claim(NamedTuple):
    """Of "a man in a red hat runs": red, hat, man and run."""

    attribute: str
    noun: str
    subject: str
    verbs: frozenset[str]


class Facts:
    def __init__(self, sentences: Sequence[Sentence], contrasts: Contrasts) -> None:
        self._contrasts = contrasts
        self.words = {
            word
            for sentence in sentences
            for word in (*sentence.words, *sentence.forms, *(t.lemma for t in sentence.tokens))
        }
        # The tagger may have taken a verb for a noun, and "snowy" speaks of snow.
        self.words |= {stem for word in self.words for stem in _stems(word)} & contrasts.listed
        pairs = {
            (sentence.words[modifier], sentence.words[noun])
            for sentence in sentences
            for modifier, noun in sentence.pairs
        }
        self._claims = {
            Claim(
                sentence.words[each.place],
                each.noun,
                sentence.words[each.subject.head],
                frozenset(sentence.words[verb] for verb in verbs_of(sentence, each.subject)),
            )
            for sentence in sentences
            for each in descriptions(sentence)
        }
        # "The bus is red" names no wearer.
        described = {claim[:2] for claim in self._claims}
        self._claims |= {Claim(*pair, pair[1], frozenset()) for pair in pairs - described}
        self._relations = {
            (sentence.words[phrase.preposition], sentence.words[phrase.head])
            for sentence in sentences
            for phrase in sentence.phrases
            if phrase.preposition is not None
        }
        self.objects = self._implied(contrasts.objects)
        self.attributes = self._implied(contrasts.attributes)
        self.actions = self._implied(contrasts.actions)
        # "A toy" may be a ball, and "something" may be any small thing.
        unnamed = self.words & contrasts.objects.general
        self.unnamed_classes = set(map(contrasts.objects.class_name, unnamed))

    def _implied(self, words: Words) -> set[str]:
        """The words that are said, and those that may be true because of them."""
        return self.words.union(*map(words.similar, self.words))

    def said_of(self, noun: str) -> set[str]:
        """The adjectives and verbs that are said of this noun, or of one that may be the same."""
        return {claim.attribute for claim in self._claims if self._may_be(noun, claim.noun)}

    def claims_like(self, attribute: str, noun: str, subject: str) -> list[Claim]:
        """Those that may say the same. A woman's red hat says nothing of a man's."""
        similar = self._contrasts.attributes.similar(attribute)
        return [
            claim
            for claim in self._claims
            if claim.attribute in similar
            and self._may_be(noun, claim.noun)
            and (
                noun == subject
                or claim.noun == claim.subject
                or self._may_be(subject, claim.subject)
            )
        ]

    def relations_to(self, noun: str) -> set[str]:
        return {relation for relation, other in self._relations if self._may_be(noun, other)}

    def _may_be(self, noun: str, other: str) -> bool:
        objects = self._contrasts.objects
        are_listed = noun in objects and other in objects
        return noun == other or (are_listed and not objects.differ(noun, other))


def _stems(word: str) -> Iterable[str]:
    for ending in ("s", "es", "ing", "ed", "er", "ers", "y"):
        if word.endswith(ending) and len(stem := word.removesuffix(ending)) > 2:
            yield from (stem, f"{stem}e", stem[:-1] if stem[-1] == stem[-2] else stem)
