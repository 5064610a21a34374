"""The edges between phrases: above all, which noun each verb and predicate belongs to."""

from collections.abc import Sequence

from primprep.language.builtin.lexicon import Word
from primprep.language.builtin.phrases import Tree, reduce_phrases
from primprep.language.builtin.tags import FINITE
from primprep.language.builtin.words import COLLECTIVES
from primprep.language.tokens import NO_HEAD

NONE = NO_HEAD


def attach(
    words: Sequence[Word], lemmas: Sequence[str], tags: Sequence[str], universal: Sequence[str]
) -> tuple[list[int], list[str]]:
    """Each word's head and relation. A word that no pattern places keeps NO_HEAD and "dep"."""
    count = len(words)
    tree = Tree(words, lemmas, [*tags, ".", "."], universal, [NO_HEAD] * count, ["dep"] * count)
    _Reader(tree).run()
    return tree.heads, tree.relations


class _Reader:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.units = list(reduce_phrases(tree))
        self.position = 0
        self.start_sentence()

    def start_sentence(self) -> None:
        self.subject = NONE  # a noun that waits for its finite verb
        self.topic = NONE  # the clause's subject, whether or not it has had one
        self.noun = NONE  # the latest noun
        self.verb = NONE  # the latest verb of this clause
        self.antecedent = NONE  # the noun that an open relative clause describes
        self.previous = "."  # what the last unit was
        self.auxiliaries: list[int] = []
        self.preposition = NONE

    def run(self) -> None:
        tree = self.tree
        for self.position, index in enumerate(self.units):
            tag, kind = tree.tags[index], tree.universal[index]
            if tag in ("WP", "WDT"):
                self.antecedent = self.noun
                kind = "relative"
            elif tag == "EX":
                kind = "there"
            elif kind in ("NOUN", "PROPN", "PRON", "NUM", "DET"):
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

    def end_copula(self) -> None:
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
            if tag in (".", ":", "WP", "WDT", "WRB") or tree.universal[index] == "SCONJ":
                break
            if tag == "CC" and tree.tags[index + 1] in FINITE:
                break
        return False

    def read_noun(self, index: int) -> None:
        tree = self.tree
        previous = self.previous
        if previous == "ADP":
            tree.link(self.preposition, index, "case")
            if self.verb > self.noun:
                tree.link(index, self.verb, "obl")
            else:
                tree.link(index, self.noun, "nmod")
        elif previous == "VERB" and tree.lemmas[self.verb] == "be":
            tree.link(index, self.verb, "nsubj")
            self.topic, self.verb = index, NONE
        elif previous == "VERB":
            tree.link(index, self.verb, "obj")
        elif previous == "AUX":
            self.end_copula()
            self.topic, self.verb = index, NONE
        elif self.topic == NONE or previous == "SCONJ":
            self.start_clause(index)
        elif previous == "relative":
            self.antecedent = NONE
            self.start_clause(index)
        elif self.subject == NONE and self.finite_verb_follows():
            self.start_clause(index)
        elif previous in ("CCONJ", ","):
            tree.link(index, self.noun, "conj")
        self.noun = index

    def start_clause(self, subject: int) -> None:
        self.subject = self.topic = subject
        self.verb = NONE

    def read_adjective(self, index: int) -> None:
        tree = self.tree
        if self.previous == "AUX":
            self.link_predicate(index, "nsubj")
        elif self.previous == "NOUN" and tree.tags[index + 1] == "IN":
            tree.link(index, self.noun, "amod")  # a bowl full of fruit
        elif self.previous in ("ADP", ".", "SCONJ"):
            self.read_noun(index)

    def link_predicate(self, index: int, subject_relation: str) -> None:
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
        if self.previous == "CCONJ":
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
        if self.noun == NONE:
            return NONE
        if self.previous == "NOUN" and tree.words[self.noun].animate:
            return self.noun
        if self.verb == NONE:
            if self.topic != NONE and tree.tags[participle] == "VBG":
                return self.topic
            return self.noun
        if self.previous == "NOUN" and tree.tags[participle] == "VBN":
            return self.noun
        if self.previous == "NOUN" and not tree.words[self.topic].animate:
            return self.noun
        return NONE
