import pytest

from primprep.language.closeness import CloseWords
from primprep.language.synonyms import load_synonyms
from primprep.splits.holdout import NAMED, Holdout


@pytest.fixture(scope="module")
def close():
    return CloseWords(Holdout(NAMED["all"], load_synonyms(None)).lemmas)


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("Two PUPPIES, the smallest asleep", {"small dog"}),
        ("a red-roofed bus's mirror", {"red bus"}),
        ("flying birds", {"fly bird"}),
        ("the women, helmets on, rode off", {"ride woman"}),
        ("red " + "x " * 3 + "bus", {"red bus"}),
        ("red " + "x " * 4 + "bus", set()),
        ("bus " + "x " * 4 + "red", set()),
        ("horses " + "x " * 14 + "ate", {"eat horse"}),
        ("horses " + "x " * 15 + "ate", set()),
        ("ate " + "x " * 4 + "horses", set()),
        ("a red bush and a black catalogue", set()),
    ],
)
def test_any_form_of_the_words_counts_within_the_distance(close, text, pairs):
    assert close.pairs_in(text) == pairs


def test_one_word_is_not_both_words_of_a_pair():
    close = CloseWords({"ski ski": {"adjective": [], "verb": ["ski"], "noun": ["ski"]}})
    assert (close.pairs_in("skis"), close.pairs_in("skiing on skis")) == (set(), {"ski ski"})
