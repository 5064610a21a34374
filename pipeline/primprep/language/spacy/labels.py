"""Convert spaCy's English dependencies (ClearNLP) to Universal Dependencies (UD).

Renaming the labels is not enough. In UD, copulas and prepositions depend on content words, and
every conjunct depends on the first one.
"""

from collections.abc import Sequence

from primprep.language.tokens import NO_HEAD, Token

_RENAMED = {
    "ROOT": "root",
    "acomp": "xcomp",
    "agent": "obl",
    "attr": "xcomp",
    "auxpass": "aux:pass",
    "csubjpass": "csubj:pass",
    "dative": "iobj",
    "dobj": "obj",
    "intj": "discourse",
    "meta": "dep",
    "neg": "advmod",
    "npadvmod": "obl:unmarked",
    "nsubjpass": "nsubj:pass",
    "oprd": "xcomp",
    "pcomp": "advcl",
    "pobj": "obl",
    "poss": "nmod:poss",
    "preconj": "cc:preconj",
    "predet": "det:predet",
    "prep": "obl",
    "prt": "compound:prt",
    "quantmod": "advmod",
    "relcl": "acl:relcl",
}
_NOMINAL = ("NOUN", "PROPN", "PRON", "NUM")


def to_universal(tokens: Sequence[Token]) -> list[Token]:
    tree = _Tree(tokens)
    for rewrite in (_relabel_modifiers, _flatten_conjuncts, _demote_prepositions, _demote_copulas):
        rewrite(tree)
    return [
        token._replace(head=head, deprel=_RENAMED.get(label, label))
        for token, head, label in zip(tokens, tree.heads, tree.labels, strict=True)
    ]


class _Tree:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self.tokens = tokens
        self.heads = [token.head for token in tokens]
        self.labels = [token.deprel for token in tokens]

    def children(self, head: int, *labels: str) -> list[int]:
        return [
            index
            for index, label in enumerate(self.labels)
            if self.heads[index] == head and label in labels
        ]

    def promote(self, child: int, demoted_label: str) -> None:
        """Move a word into its head's place. The old head and its dependents attach to it."""
        head = self.heads[child]
        self.heads = [child if other == head else other for other in self.heads]
        self.heads[child], self.labels[child] = self.heads[head], self.labels[head]
        self.heads[head], self.labels[head] = child, demoted_label


def _relabel_modifiers(tree: _Tree) -> None:
    """In UD, an adjective that modifies a noun is always amod, and a clause is always acl."""
    for index, token in enumerate(tree.tokens):
        if token.head == NO_HEAD or tree.tokens[token.head].upos not in _NOMINAL:
            continue
        if token.upos == "ADJ" and token.deprel in ("nmod", "compound"):
            tree.labels[index] = "amod"
        elif token.deprel == "advcl":
            tree.labels[index] = "acl"


def lift_adjectives(tokens: Sequence[Token]) -> list[Token]:
    """Attach the adjectives before a compound noun to its last word.

    In "a white tow truck", spaCy often attaches "white" to "tow". That would leave the held-out
    pair "white truck" in the training set. The cost is that "a hot dog bun" gives "hot bun".
    """
    lifted = list(tokens)
    for index, token in enumerate(tokens):
        if token.deprel == "amod" and index < token.head and tokens[index + 1].xpos != "HYPH":
            head = token.head
            while tokens[head].deprel in ("compound", "nmod") and head < tokens[head].head:
                head = tokens[head].head
            lifted[index] = token._replace(head=head)
    return lifted


def _flatten_conjuncts(tree: _Tree) -> None:
    """In "red, white and blue", attach "blue" to "red" instead of "white", and "and" to "blue"."""
    for index, label in enumerate(tree.labels):
        if label == "cc":
            later = [other for other in tree.children(tree.heads[index], "conj") if other > index]
            tree.heads[index] = later[0] if later else tree.heads[index]
    for index, label in enumerate(tree.labels):
        while label == "conj" and tree.labels[tree.heads[index]] == "conj":
            tree.heads[index] = tree.heads[tree.heads[index]]


def _demote_prepositions(tree: _Tree) -> None:
    for index in range(len(tree.tokens)):
        label, preposition = tree.labels[index], tree.heads[index]
        if label not in ("pobj", "pcomp") or tree.tokens[preposition].upos in _NOMINAL:
            continue
        clausal = tree.tokens[index].upos in ("VERB", "AUX")
        tree.promote(index, "mark" if clausal else "case")
        if tree.labels[index] in ("prep", "agent", "dative"):
            on_noun = tree.tokens[tree.heads[index]].upos in _NOMINAL
            if clausal:
                tree.labels[index] = "acl" if on_noun else "advcl"
            else:
                tree.labels[index] = "nmod" if on_noun else "obl"


def _demote_copulas(tree: _Tree) -> None:
    for index, token in enumerate(tree.tokens):
        if token.lemma != "be":
            continue
        if tree.children(index, "expl"):  # In "there is a cat", the cat is the subject.
            for subject in tree.children(index, "attr"):
                tree.labels[subject] = "nsubj"
        elif predicates := tree.children(index, "acomp", "attr") or tree.children(index, "obl"):
            tree.promote(predicates[0], "cop")
