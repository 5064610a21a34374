"""What every back end promises."""

import pickle
import shutil
import subprocess
import sys
import unicodedata
from importlib.util import find_spec

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from primprep.language import find_parser
from primprep.language.rules import find_pairs
from primschema import PrimError

AWKWARD = (
    "aAsn't -.,\n\t\x00\x85\x9f\xa0\xdf\u0130\u0301\u03a3\u200b\u2019\u2028\ufeff\u4e2d\U0001f600"
)
CAPTIONS = [
    "A black cat is sitting on a table.",
    "  A RED\n\nBUS.\tThe dog's bowl isn't here  ",
    "\u0130stanbul\u2019s caf\u00e9 \U0001f600\u00a0na\u00efve",
    "Two men , one tall , stand outside .",
    "?",
    "\x80",
    "a small dog runs. " * 40,
    "x" * 1200,
]


@pytest.fixture(scope="module", params=["builtin", "spacy", "stanza"])
def spec(request, tmp_path_factory):
    if request.param == "stanza":
        folder = tmp_path_factory.mktemp("stanza") / "tiny"
        shutil.copytree(request.getfixturevalue("shared") / "models/stanza-tiny", folder)
        for file in folder.rglob("*.pt"):  # Stanza saves in a format that PyTorch 2.16 refuses.
            torch.save(torch.load(file, weights_only=False), file)
        return f"stanza:{folder}"
    if request.param == "spacy" and not (find_spec("spacy") and find_spec("en_core_web_md")):
        pytest.skip("needs spaCy and its en_core_web_md model")
    return request.param


@pytest.fixture(scope="module")
def parser(spec):
    return pickle.loads(pickle.dumps(find_parser(spec).load))("cpu")


def visible(text):
    return [char for char in text if not char.isspace() and unicodedata.category(char) != "Cc"]


def check_tokens(caption, tokens):
    assert visible("".join(token.text for token in tokens)) == visible(caption)
    for index, token in enumerate(tokens):
        assert caption[token.start : token.end] == token.text == token.text.strip() != ""
        assert token.lemma == token.lemma.lower() != ""
        assert -1 <= token.head < len(tokens)
        assert token.head != index


def test_tokens_spell_the_original_caption(parser):
    for caption, tokens in zip(CAPTIONS, parser.parse(CAPTIONS), strict=True):
        check_tokens(caption, tokens)


@settings(max_examples=25)
@given(st.text(AWKWARD, min_size=1, max_size=40))
def test_any_text(parser, caption):
    check_tokens(caption, parser.parse([caption])[0])


def test_a_result_does_not_depend_on_its_batch(parser):
    assert parser.parse(CAPTIONS) == [parser.parse([caption])[0] for caption in CAPTIONS]
    assert parser.parse([]) == []


def test_case_and_spacing_change_no_pair(parser):
    plain, shouted = parser.parse(["a big dog is running.", " A BIG\nDOG  IS RUNNING.\n"])
    assert find_pairs(plain) == find_pairs(shouted)
    assert ("big", "dog") in [(pair.modifier, pair.noun) for pair in find_pairs(plain)]


def test_later_sentences_keep_their_heads(parser):
    (tokens,) = parser.parse(["I saw a big dog. " * 40])
    pairs = [pair for pair in find_pairs(tokens) if pair.modifier == "big"]
    assert [(pair.modifier_index, pair.noun_index) for pair in pairs] == [
        (6 * n + 3, 6 * n + 4) for n in range(40)
    ]


def test_finding_imports_no_heavy_library_and_records_no_path(spec):
    script = (
        "import sys; from primprep.language import find_parser;"
        "print(find_parser(sys.argv[1]).record.model_dump_json());"
        "print({'torch', 'spacy', 'stanza'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, spec], text=True)
    record, imported = output.splitlines()
    assert record == find_parser(spec).record.model_dump_json()
    assert "/" not in record
    assert imported == "set()"


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("nltk", "Choose from builtin, spacy, stanza"),
        ("stanza:", "Try .*stanza"),
        ("builtin:big", "takes no argument"),
        ("spacy:no_such_model", "or choose builtin"),
        ("stanza:no/such/folder", "or choose builtin"),
    ],
)
def test_bad_specs_name_what_would_work(bad, message):
    with pytest.raises(PrimError, match=message):
        find_parser(bad)


@pytest.mark.parametrize("library", ["spacy", "stanza"])
def test_a_missing_library(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(PrimError, match=f"needs the {library} package.*or choose builtin"):
        find_parser(library)
