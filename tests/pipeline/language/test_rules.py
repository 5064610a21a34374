import pytest

from primprep.language.rules import Pair, find_pairs
from primprep.language.tokens import Token


def tree(text):
    """Tokens from "word/UPOS/head/relation", or a bare word that is unattached."""
    tokens = []
    for word in text.split():
        lemma, upos, head, relation = (word if "/" in word else f"{word}/X/-1/dep").split("/")
        tokens.append(Token(lemma, lemma, upos, "", 0, 0, int(head), relation))
    return tokens


def found(text):
    return [f"{pair.modifier} {pair.noun}" for pair in find_pairs(tree(text))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("red/ADJ/1/amod bus/NOUN/-1/root", ["red bus"]),
        ("bus/NOUN/2/nsubj is red/ADJ/-1/root", ["red bus"]),
        ("red/ADJ/3/amod and blue/ADJ/0/conj bus/NOUN/-1/root", ["red bus", "blue bus"]),
        ("bus/NOUN/2/nsubj is red/ADJ/-1/root and blue/ADJ/2/conj", ["red bus", "blue bus"]),
        ("horse/NOUN/1/nsubj eat/VERB/-1/root", ["eat horse"]),
        ("horse/NOUN/-1/root that eat/VERB/0/acl:relcl", ["eat horse"]),
        ("horse/NOUN/-1/root eat/VERB/0/acl", ["eat horse"]),
    ],
    ids=["A1", "A2", "A3", "A3 after A2", "V1", "V2", "V3"],
)
def test_each_rule(text, expected):
    assert found(text) == expected


def test_a4_reaches_the_noun_and_only_that_pair_is_nominal():
    assert find_pairs(tree("dark/ADJ/1/amod red/ADJ/2/amod bus/NOUN/-1/root")) == [
        Pair("dark", "red", "adjective", 0, 1, nominal=False),
        Pair("dark", "bus", "adjective", 0, 2, nominal=True),
        Pair("red", "bus", "adjective", 1, 2, nominal=True),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "fly/VERB/1/amod bird/NOUN/-1/root",
        "bus/NOUN/2/nsubj:pass is park/VERB/-1/root",
        "bus/NOUN/-1/root that is red/ADJ/0/acl:relcl",
        "hold/VERB/-1/root child/NOUN/0/obj",
        "school/NOUN/1/compound bus/NOUN/-1/root",
        "red/ADJ/-1/amod bus/NOUN/-1/root",
        "",
    ],
)
def test_other_edges_give_nothing(text):
    assert found(text) == []


def test_conjuncts_of_verbs_are_not_followed():
    text = "man/NOUN/1/nsubj stand/VERB/-1/root eat/VERB/1/conj tall/ADJ/1/conj"
    assert find_pairs(tree(text)) == [Pair("stand", "man", "verb", 1, 0, nominal=True)]


def test_further_adjectives_take_one_step():
    text = "red/ADJ/3/amod white/ADJ/0/conj blue/ADJ/1/conj bus/NOUN/-1/root"
    assert found(text) == ["red bus", "white bus"]


def test_a_repeated_adjective_does_not_leak():
    text = "red/ADJ/1/amod bus/NOUN/-1/root red/ADJ/4/amod white/ADJ/2/conj car/NOUN/1/conj"
    assert found(text) == ["red bus", "red car", "white car"]


@pytest.mark.parametrize(("upos", "nominal"), [("NOUN", True), ("PROPN", True), ("PRON", False)])
def test_the_nouns_tag_only_decides_nominal(upos, nominal):
    (pair,) = find_pairs(tree(f"it/{upos}/1/nsubj eat/VERB/-1/root"))
    assert pair.nominal is nominal
