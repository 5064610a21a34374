"""The mapping to UD, on Docs built in code, and finding a model on disk. No model is needed."""

import json

import pytest

from primprep.language import find_parser
from primprep.language.plain_text import PlainText
from primprep.language.rules import find_pairs
from primprep.language.spacy import tokens_of
from primprep.language.spacy.labels import lift_adjectives
from primschema import PrimError

spacy = pytest.importorskip("spacy", reason="needs the spacy extra")


def convert(text):
    """Tokens from a Doc written as "lemma/UPOS/head/label" in spaCy's own scheme."""
    words, upos, heads, labels = map(list, zip(*(w.split("/") for w in text.split()), strict=True))
    doc = spacy.tokens.Doc(
        spacy.vocab.Vocab(),
        words,
        lemmas=words,
        pos=upos,
        tags=["HYPH" if word == "-" else "XX" for word in words],
        heads=list(map(int, heads)),
        deps=labels,
    )
    return lift_adjectives(tokens_of(doc, PlainText.of(" ".join(words))))


def edges(text):
    tokens = convert(text)
    return " ".join(f"{t.deprel}({tokens[t.head].text},{t.text})" for t in tokens if t.head != -1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("bus/NOUN/1/nsubj be/AUX/1/ROOT red/ADJ/1/acomp", "nsubj(red,bus) cop(red,be)"),
        (
            "bus/NOUN/0/ROOT that/PRON/2/nsubj be/AUX/0/relcl red/ADJ/2/acomp",
            "nsubj(red,that) cop(red,be) acl:relcl(bus,red)",
        ),
        (
            "cat/NOUN/1/nsubj be/AUX/1/ROOT on/ADP/1/prep mat/NOUN/2/pobj",
            "nsubj(mat,cat) cop(mat,be) case(mat,on)",
        ),
        ("there/PRON/1/expl be/VERB/1/ROOT cat/NOUN/1/attr", "expl(be,there) nsubj(be,cat)"),
        (
            "eat/VERB/0/ROOT bowl/NOUN/0/dobj of/ADP/1/prep rice/NOUN/2/pobj",
            "obj(eat,bowl) case(rice,of) nmod(bowl,rice)",
        ),
        (
            "bus/NOUN/2/nsubjpass be/AUX/2/auxpass park/VERB/2/ROOT",
            "nsubj:pass(park,bus) aux:pass(park,be)",
        ),
        (
            "red/ADJ/4/nmod white/ADJ/0/conj and/CCONJ/1/cc blue/ADJ/1/conj bus/NOUN/4/ROOT",
            "amod(bus,red) conj(red,white) cc(blue,and) conj(red,blue)",
        ),
        ("man/NOUN/0/ROOT eat/VERB/0/advcl", "acl(man,eat)"),
        (
            "white/ADJ/1/amod tow/NOUN/2/compound truck/NOUN/2/ROOT",
            "amod(truck,white) compound(truck,tow)",
        ),
        (
            "high/ADJ/2/amod -/PUNCT/2/punct speed/NOUN/3/compound train/NOUN/3/ROOT",
            "amod(speed,high) punct(speed,-) compound(train,speed)",
        ),
    ],
)
def test_edges_become_universal(text, expected):
    assert edges(text) == expected


def test_the_rules_read_a_converted_predicate():
    text = "bus/NOUN/1/nsubj be/AUX/1/ROOT red/ADJ/1/acomp and/CCONJ/2/cc blue/ADJ/2/conj"
    assert [pair[:2] for pair in find_pairs(convert(text))] == [("red", "bus"), ("blue", "bus")]


def write_model(folder, lang="en", parts=("tagger", "parser", "attribute_ruler", "lemmatizer")):
    for part in parts:
        (folder / part).mkdir(parents=True)
        (folder / part / "model").write_text(part)
    (folder / "config.cfg").touch()
    meta = {"lang": lang, "name": "toy", "version": "1", "pipeline": parts}
    (folder / "meta.json").write_text(json.dumps(meta))
    return folder


def test_the_record_follows_the_weights_and_not_their_place(tmp_path):
    first = write_model(tmp_path / "first")
    write_model(tmp_path / "package" / "inner")
    record = find_parser(f"spacy:{first}").record
    assert record.name == "spacy:en_toy-1"
    assert find_parser(f"spacy:{tmp_path / 'package'}").record == record
    (first / "parser" / "model").write_text("retrained")
    assert find_parser(f"spacy:{first}").record != record


@pytest.mark.parametrize(
    ("change", "message"),
    [({"lang": "de"}, "not for English"), ({"parts": ("tagger",)}, "has no parser")],
)
def test_unsuitable_models_are_refused(tmp_path, change, message):
    with pytest.raises(PrimError, match=message):
        find_parser(f"spacy:{write_model(tmp_path, **change)}")


def test_a_damaged_model(tmp_path):
    with pytest.raises(PrimError, match="Cannot load the spaCy model"):
        find_parser(f"spacy:{write_model(tmp_path)}").load("cpu")
