"""Find the dependencies between phrases, chiefly the noun that each verb or predicate describes."""

from collections.abc import Sequence

from primprep.language.builtin.lexicon import Word
from primprep.language.builtin.phrases import Tree, reduce_phrases
from primprep.language.builtin.tags import ADJECTIVES, CLAUSE_BREAKS, FINITE
from primprep.language.builtin.words import COLLECTIVES, MEASURES, POSTPOSITIVES
from primprep.language.tokens import NO_HEAD

NONE = NO_HEAD  # An empty slot. Linking a word to one leaves it unattached.


def attach(
    words: Sequence[Word], lemmas: Sequence[str], tags: Sequence[str], universal: Sequence[str]
) -> tuple[list[int], list[str]]:
    """Each word's head and relation. A word that no pattern places keeps NO_HEAD and "dep"."""
    count = len(words)
    heads, relations = [NO_HEAD] * count, ["dep"] * count
    tree = Tree(words, [*lemmas, ".", "."], [*tags, ".", "."], universal, heads, relations)
    _Reader(tree).run()
    return tree.heads, tree.relations


class _Reader:
    """Reads a text's units from left to right. A unit is a phrase's head, or a word in none."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.units = list(reduce_phrases(tree))
        self.position = 0
        self.start_sentence()

    def start_sentence(self) -> None:
        self.subject = NONE  # a subject whose finite verb has not come yet
        self.topic = NONE  # the clause's subject, kept after its verb has come
        self.noun = NONE  # the latest noun
        self.group = NONE  # the head of its group, as in "group of men" or "man and woman"
        self.actor = NONE  # the latest such head that stands for people or animals
        self.verb = NONE  # the latest verb of this clause
        self.antecedent = NONE  # the noun that an open relative clause describes
        self.previous = "."  # what the last unit was
        self.auxiliaries: list[int] = []
        self.preposition = NONE

    def run(self) -> None:
        tree = self.tree
        for position, index in enumerate(self.units):
            self.position = position
            tag, kind = tree.tags[index], tree.universal[index]
            if tag in {"WP", "WDT"}:
                self.antecedent = self.actor if tag == "WP" and self.actor != NONE else self.group
                kind = "relative"
            elif tag == "EX":
                kind = "there"
            elif self.previous == "AUX" and self.is_measure(index):
                tree.link(index, index + 1, "obl:unmarked")
                continue
            elif kind in {"NOUN", "PROPN", "PRON", "NUM", "DET"}:
                self.read_noun(index)
                kind = "NOUN"
            elif kind == "ADJ":
                self.read_adjective(index)
            elif kind == "AUX":
                self.auxiliaries.append(index)
            elif kind == "VERB":
                self.read_verb(index)
            elif kind == "SCONJ" or tag == "WRB":
                kind = "SCONJ"
            elif tag == "IN":
                self.end_copula()
                self.preposition = index
            elif tag in (".", ":"):
                self.start_sentence()
                continue
            elif tag in (",", "TO"):
                kind = tag
            elif kind != "CCONJ":
                continue
            self.previous = kind

    def is_measure(self, index: int) -> bool:
        """Whether this is the noun of "ten feet tall"."""
        return self.tree.words[index].form in MEASURES and self.tree.tags[index + 1] in ADJECTIVES

    def end_copula(self) -> None:
        """When a noun or a preposition follows "is", the subject gets no pair from that verb."""
        if self.auxiliaries:
            if self.antecedent == NONE:
                self.subject = NONE
            self.verb = self.auxiliaries[-1]
            self.auxiliaries, self.antecedent = [], NONE

    def finite_verb_follows(self) -> bool:
        """Whether a finite verb comes before the clause ends."""
        tree = self.tree
        for index in self.units[self.position + 1 :]:
            tag = tree.tags[index]
            if tag in FINITE:
                return True
            if tag in CLAUSE_BREAKS or tree.universal[index] == "SCONJ":
                break
            if tag == "CC" and tree.tags[index + 1] in FINITE:
                break
        return False

    def read_noun(self, index: int) -> None:
        tree = self.tree
        previous = self.previous
        group = index
        self.preposition = self.preposition if previous == "ADP" else NONE
        if previous == "ADP":
            tree.link(self.preposition, index, "case")
            if self.verb > self.noun:
                tree.link(index, self.verb, "obl")
            else:
                tree.link(index, self.noun, "nmod")
                if tree.lemmas[self.preposition] == "of" and tree.lemmas[self.noun] in COLLECTIVES:
                    group = self.group
        elif previous == "VERB" and tree.lemmas[self.verb] == "be":  # there is a cat
            tree.link(index, self.verb, "nsubj")
            self.topic, self.verb = index, NONE
        elif previous == "VERB":
            tree.link(index, self.verb, "obj")
        elif previous == "AUX":  # this is a cat
            self.end_copula()
            self.topic, self.verb = index, NONE
        elif self.topic == NONE or previous == "SCONJ":
            self.start_clause(index)
        elif previous == "relative":  # a kite that a boy holds
            self.antecedent = NONE
            self.start_clause(index)
        elif self.subject == NONE and self.finite_verb_follows():  # ..., and a dog barks
            self.start_clause(index)
        elif previous in ("CCONJ", ","):
            if self.group == self.topic and self.is_animate(self.noun) == self.is_animate(index):
                group = self.group
            tree.link(index, self.group, "conj")
        self.noun, self.group = index, group
        if self.is_animate(index):
            self.actor = group

    def is_animate(self, noun: int) -> bool:
        return noun != NONE and self.tree.words[noun].animate

    def start_clause(self, subject: int) -> None:
        self.subject = self.topic = subject
        self.verb = NONE

    def read_adjective(self, index: int) -> None:
        tree = self.tree
        if self.previous == "AUX":
            self.link_predicate(index, "nsubj")
        elif self.previous == "NOUN" and tree.lemmas[index] in POSTPOSITIVES:
            tree.link(index, self.noun, "amod")  # a bowl full of fruit
        elif self.previous in ("ADP", ".", "SCONJ"):
            self.read_noun(index)  # a man in red

    def link_predicate(self, index: int, subject_relation: str) -> None:
        """Link a finite verb or an adjective to its relative clause's noun, or to its subject."""
        tree = self.tree
        for auxiliary in self.auxiliaries:
            tree.link(auxiliary, index, "cop" if tree.universal[index] == "ADJ" else "aux")
        if self.antecedent != NONE:
            tree.link(index, self.antecedent, "acl:relcl")
        elif self.subject != NONE:
            tree.link(self.subject, index, subject_relation)
            self.subject = NONE
        else:
            tree.link(index, self.verb, "conj")
        self.verb, self.auxiliaries, self.antecedent = index, [], NONE

    def read_verb(self, index: int) -> None:
        tree = self.tree
        tag = tree.tags[index]
        if tag in FINITE or self.auxiliaries:
            passive = tag == "VBN" and any(tree.lemmas[a] == "be" for a in self.auxiliaries)
            if self.previous == "CCONJ" and self.verb != NONE:
                tree.link(index, self.verb, "conj")
                self.verb, self.auxiliaries = index, []
            else:
                self.link_predicate(index, "nsubj:pass" if passive else "nsubj")
            return
        if self.previous == "CCONJ":  # From here on the verb is a participle or an infinitive.
            tree.link(index, self.verb, "conj")
        elif self.previous in ("VERB", "TO"):
            tree.link(index, self.verb, "xcomp")
        elif self.previous in ("SCONJ", "ADP") and self.verb != NONE:
            tree.link(index, self.verb, "advcl")
        elif (noun := self.described_noun(index)) != NONE:
            tree.link(index, noun, "acl")
        else:
            tree.link(index, self.verb, "advcl")
        self.verb = index

    def described_noun(self, participle: int) -> int:
        """The noun that a participle describes, or NONE if it only adds to an earlier verb."""
        tree = self.tree
        adjacent = self.previous == "NOUN"
        if adjacent and (self.is_animate(self.noun) or tree.tags[participle] == "VBN"):
            return self.group
        preposition = tree.lemmas[self.preposition] if adjacent else ""
        if preposition == "with" and tree.tags[self.preposition + 1] == "PRP$":
            return self.noun  # a dog with its tongue hanging out
        if self.verb != NONE:
            return self.group if adjacent and self.actor == NONE else NONE
        if self.actor != NONE:
            return self.actor  # a man in a red shirt riding a horse
        if preposition in ("of", "with"):
            return self.group  # a desk with a cup sitting on it
        return self.topic
