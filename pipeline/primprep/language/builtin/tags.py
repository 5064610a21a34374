"""Families of Penn tags, and the universal tag of each."""

NOUNS = frozenset({"NN", "NNS", "NNP"})
ADJECTIVES = frozenset({"JJ", "JJR", "JJS"})
DETERMINERS = frozenset({"DT", "PRP$", "WP$"})
INFLECTED = ("NNS", "VBZ", "VBG", "VBD", "VBN", "JJR", "JJS")
FINITE = frozenset({"VBZ", "VBP", "VBD", "MD"})
CLAUSE_BREAKS = frozenset({".", ":", "WP", "WDT", "WRB"})
BEFORE_NOUN = DETERMINERS | ADJECTIVES | {"CD", "POS", "HYPH"}
OBJECT_STARTS = DETERMINERS | {"PRP", "CD"}

_PENN_TAGS = {
    "NOUN": "NN NNS",
    "PROPN": "NNP",
    "ADJ": "JJ JJR JJS",
    "VERB": "VB VBD VBG VBN VBP VBZ",
    "AUX": "MD",
    "ADV": "RB RBR RBS WRB",
    "ADP": "IN RP",
    "DET": "DT",
    "PRON": "EX PRP PRP$ WDT WP WP$",
    "NUM": "CD",
    "CCONJ": "CC",
    "PART": "POS TO",
    "PUNCT": ". , : '' HYPH -LRB- -RRB-",
    "SYM": "SYM",
}
UNIVERSAL = {penn: universal for universal, tags in _PENN_TAGS.items() for penn in tags.split()}
