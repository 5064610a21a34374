import re
import shutil
import subprocess
import sys
from copy import copy
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import primprep.language
from primprep.language import builtin, find_parser, provenance
from primprep.language.builtin import tagger, words
from primprep.language.builtin.lexicon import Lexicon
from primprep.language.builtin.words import FUNCTION_TAGS
from primprep.language.rules import find_pairs


@pytest.fixture(scope="module")
def parse():
    parser = find_parser("builtin").load("cpu")
    return lambda text: parser.parse([text])[0]


def test_words_that_skip_the_taggers_rules_get_the_tags_that_those_give():
    lexicon = Lexicon()
    rules = Path(tagger.__file__).read_text() + Path(words.__file__).read_text()
    named = map(lexicon.word, sorted({*re.findall(r"[a-z']+", rules), *FUNCTION_TAGS}))
    around = ["", "a", "dog", "dogs", "is", "it", "runs", "swim", "to"]
    around = [[lexicon.word(form)] if form else [] for form in around]
    for word in (word for word in named if word.has_one_reading):
        slow = copy(word)
        slow.has_one_reading = False
        for before, after in product(around, repeat=2):
            tags = (tagger.penn_tags([*before, each, *after]) for each in (word, slow))
            assert next(tags) == next(tags), word.form


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A dark red school bus", "dark bus, red bus"),
        ("a red, white, and blue kite", "red kite, white kite, blue kite"),
        ("a black-and-white cow", "black cow, white cow"),
        ("an orange and white cat", "orange cat, white cat"),
        ("an orange sits on a saucer", "sit orange"),
        ("the old man's green hat", "old man, green hat"),
        ("a steep snow covered roof", "steep roof"),
        ("a jar full of buttons", "full jar"),
        ("The bus isn't red and white.", "red bus, white bus"),
        ("the sky is cloudy, the grass is green", "cloudy sky, green grass"),
        ("a bus that is red", ""),
        ("a flying bird", ""),
        ("a tractor is parked by a barn", ""),
        ("a tractor parked by a barn", "park tractor"),
        ("a horse that eats apples", "eat horse"),
        ("a horse stands and eats", "stand horse"),
        ("two geese have been swimming", "swim goose"),
        ("a woman rides past the park rides", "ride woman"),
        ("two women ride to a bus stop", "ride woman"),
        ("a boy in red rides a scooter", "ride boy"),
        ("a girl in a raincoat holding a snail", "hold girl"),
        ("a girl sitting on a wall holding a snail", "sit girl"),
        ("a man watching a goat eating thistles", "watch man, eat goat"),
        ("a shelf with a clock standing on it", "stand clock"),
        ("a dog with its tail wagging", "wag tail"),
        ("a flock of geese flying", "fly flock"),
        ("a man and a woman are dancing", "dance man"),
        ("a woman with a cane who is smiling", "smile woman"),
        ("a cat sleeps while a dog barks at it", "sleep cat, bark dog"),
        ("In a meadow, a pony grazes. Men watch it.", "graze pony, watch man"),
        ("a tram beside a brick building", ""),
        ("TWO BIGGER\nPUPPIES  LYING DOWN ", "big puppy, lie puppy"),
        ("there is a goat", ""),
        ("There were two white boats drifting by", "white boat, drift boat"),
        ("the tent is close to a stream", "close tent"),
        ("the hut is far from any road", "far hut"),
        ("the hut is next to a road", ""),
        ("the noodles are quite gloopy", "gloopy noodle"),
        ("the towel is a bit too damp", "damp towel"),
        ("the bus is pretty big", "big bus"),
        ("the mast is ten feet tall", "tall mast"),
        ("the parcel is light", "light parcel"),
        ("the pet is a little black terrier", "little terrier, black terrier"),
        ("the dancer is striking a pose", "strike dancer"),
        ("the view is very striking", "striking view"),
        ("The wagon with barrels overturned.", "overturn wagon"),
        ("a boy in a red vest climbed onto a roof", "red vest, climb boy"),
        ("a man with his arms crossed", "cross arm"),
        ("a heron wading in the shallows at dusk", "wade heron"),
    ],
)
def test_constructions(parse, caption, expected):
    pairs = [pair for pair in find_pairs(parse(caption)) if pair.nominal]
    assert ", ".join(f"{pair.modifier} {pair.noun}" for pair in pairs) == expected


@pytest.mark.parametrize(
    ("text", "penn", "universal"),
    [
        ("What shape is the toy?", "WP NN VBZ DT NN .", "PRON NOUN AUX DET NOUN PUNCT"),
        ("Does the dog have a hat", "VBZ DT NN VB DT NN", "AUX DET NOUN VERB DET NOUN"),
        ("Can it swim", "MD PRP VB", "AUX PRON VERB"),
        ("a tin can", "DT NN NN", "DET NOUN NOUN"),
        ("there are 3 cones", "EX VBP CD NNS", "PRON VERB NUM NOUN"),
        ("person rinses plates", "NN VBZ NNS", "NOUN VERB NOUN"),
        ("person open a drawer", "NN VBP DT NN", "NOUN VERB DET NOUN"),
        ("someone begins to cough", "NN VBZ TO VB", "PRON VERB PART VERB"),
    ],
)
def test_tags_of_questions_and_queries(parse, text, penn, universal):
    tokens = parse(text)
    assert " ".join(token.xpos for token in tokens) == penn
    assert " ".join(token.upos for token in tokens) == universal


@pytest.mark.parametrize(
    ("tag", "forms", "lemmas"),
    [
        ("VBD", "capsized skyped vlogged unfriended sled", "capsize skype vlog unfriend sled"),
        ("VBG", "vaping breakdancing busking canoeing", "vape breakdance busk canoe"),
        ("VBG", "thing bling drawstring", "thing bling drawstring"),
        ("NNS", "hoodies twenties quiches snowmen ramen", "hoodie twenty quiche snowman ramen"),
    ],
)
def test_lemmas_of_rare_words(tag, forms, lemmas):
    lexicon = Lexicon()
    assert " ".join(lexicon.lemma(form, tag) for form in forms.split()) == lemmas


def test_tokens_follow_the_treebanks(parse):
    tokens = parse("Mr. O'Neil\u2019s t-shirt isn't $3.50...")
    assert "|".join(t.text for t in tokens) == "Mr.|O'Neil|\u2019s|t|-|shirt|is|n't|$|3.50|..."


def test_a_long_chain_of_owners(parse):
    tokens = parse("dog's " * 800 + "red ball")
    assert [(pair.modifier, pair.noun) for pair in find_pairs(tokens)] == [("red", "ball")]


OPEN_WORDS = ["man", "men", "group", "red", "top", "full", "rides", "ride", "riding", "parked"]
JOINERS = ["a", "and", ",", "'s", "of", "is", "x-", "very", "who"]


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from(OPEN_WORDS + JOINERS) | st.sampled_from(sorted(FUNCTION_TAGS)), max_size=14
    )
)
def test_any_sequence_of_words_gives_a_forest(parse, words):
    tokens = parse(" ".join(words).replace("x- ", "-").replace(" -", "-"))
    for token in tokens:
        for _ in tokens:
            token = token if token.head == -1 else tokens[token.head]
        assert token.head == -1


def test_no_heavy_library_is_imported():
    script = (
        "import sys; from primprep.language import find_parser;"
        "find_parser('builtin').load('cpu').parse(['a red bus']);"
        "print({'torch', 'spacy', 'stanza', 'nltk', 'textblob', 'lemminflect'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_record_follows_the_code_and_the_data_but_not_their_place(tmp_path, monkeypatch):
    original = find_parser("builtin").record
    code = shutil.copytree(Path(primprep.language.__file__).parent, tmp_path / "code")
    data = [Path(shutil.copy(file, tmp_path)) for file in builtin.data_files()]
    monkeypatch.setattr(provenance, "__file__", str(code / "provenance.py"))
    monkeypatch.setattr(builtin, "data_files", lambda: data)
    previous = find_parser("builtin").record
    assert previous == original
    for file in (*data, code / "builtin/words.py", code / "builtin/clauses.py", code / "rules.py"):
        file.write_bytes(file.read_bytes() + b"\n")
        assert find_parser("builtin").record != previous
        previous = find_parser("builtin").record
