"""The rules, on a corpus small enough to know what it attests."""

from collections import Counter

import pyarrow as pa
import pytest

from primprep.language.builtin import BuiltinParser
from primprep.negatives.contrasts import Contrasts
from primprep.negatives.leaks import HeldOutPairs
from primprep.negatives.sentence import Sentence
from primprep.negatives.usage import Usage, uses_in
from primprep.negatives.writer import NegativeWriter, Request, Restrictions, TrueText

CORPUS = [
    "A man reads a book.",
    "A woman reads a newspaper.",
    "A guy reads a magazine.",
    "A child reads a book.",
    "Two children read a book.",
    "Two women read a book.",
    "Three men read a book.",
    "A man carries a snowboard.",
    "A man eats an apple.",
    "A man eats a banana.",
    "A woman eats a banana.",
    "A man sits on a red bench.",
    "A woman pushes a man.",
    "A man pushes a woman.",
    "A man sits by a woman.",
    "A woman sits by a man.",
    "A man sits on a bench.",
    "A man stands on a bench.",
    "A man sits under a table.",
    "A book stands on a bench.",
    "A man with an umbrella sits on a bench.",
    "A man in a red shirt and blue jeans.",
    "A man in an orange hat.",
    "Two women in green skirts.",
    "A man in green shorts.",
    "A red bus by a white car.",
    "A black dog sits on a bench.",
    "A white dog sits on a bench.",
    "An old man sits on a bench.",
    "A young man sits on a bench.",
]
RED_BUS = {"red bus": {"adjective": ["red", "crimson"], "verb": [], "noun": ["bus"]}}


@pytest.fixture(scope="module")
def usage():
    parser, contrasts = BuiltinParser(), Contrasts({})
    uses = Counter()
    for text, tokens in zip(CORPUS, parser.parse(CORPUS), strict=True):
        uses.update(list(uses_in([Sentence(text, tokens, contrasts)], with_compositions=True)) * 3)
    rows = [{"context": context, "word": word, "count": n} for (context, word), n in uses.items()]
    return Usage(pa.Table.from_pylist(rows))


@pytest.fixture(scope="module")
def writer(usage):
    return NegativeWriter(usage, Restrictions({}, RED_BUS, {}, False, False), None)


def written(writer, text, *also_said, split="test", per_kind=100, seed=0):
    true = text if isinstance(text, TrueText) else TrueText(text)
    return writer.write(Request("1", split, [true], also_said, per_kind, seed))[0]


def texts(writer, kind, *given, **options):
    return {each["text"] for each in written(writer, *given, **options) if each["kind"] == kind}


@pytest.mark.parametrize(
    ("kind", "true", "false"),
    [
        ("swap_attribute", "A red bus by a white car.", "A white bus by a red car."),
        ("swap_attribute", "An orange bus by a blue car.", "A blue bus by an orange car."),
        ("swap_attribute", "A black dog chases a white dog.", "A white dog chases a black dog."),
        ("swap_attribute", "A man in red by a girl in blue.", "A man in blue by a girl in red."),
        ("swap_attribute", "A red shirt and a blue jacket.", "A blue shirt and a red jacket."),
        ("replace_attribute", "A man in red is reading.", "A man in blue is reading."),
        ("swap_object", "A woman pushes a man.", "A man pushes a woman."),
        (
            "swap_object",
            "A man in a red shirt and blue jeans.",
            "A man in red jeans and a blue shirt.",
        ),
        ("replace_attribute", "Young man sits on a bench.", "Old man sits on a bench."),
        ("replace_attribute", "Two men read a book.", "Three men read a book."),
        ("replace_object", "A man eats a banana.", "A man eats an apple."),
        ("replace_object", "A MAN EATS AN APPLE.", "A MAN EATS A BANANA."),
        ("replace_object", "A Man Eats A Banana.", "A Man Eats An Apple."),
        ("replace_object", "Two women read a book.", "Two children read a book."),
        ("replace_action", "A man sits on a bench.", "A man stands on a bench."),
        ("replace_relation", "A man sits on a bench.", "A man sits under a bench."),
        ("add_attribute", "A man sits on a bench.", "A man sits on a red bench."),
        ("add_object", "A man sits on a bench.", "A man with an umbrella sits on a bench."),
    ],
)
def test_each_kind_keeps_the_grammar(writer, kind, true, false):
    assert false in texts(writer, kind, true)


def test_the_changes_lead_from_the_true_text_to_the_negative(writer):
    for true in [*CORPUS, "  A  man\teats a banana, 🍌 on a bench .\n"]:
        for negative in written(writer, true, split="train"):
            text = true
            for change in reversed(negative["changes"]):
                words = negative["text"][change["start"] : change["end"]]
                text = text[: change["true_start"]] + words + text[change["true_end"] :]
            assert text == negative["text"] != true


def test_one_garment_with_a_plural_name_does_not_become_several(writer):
    found = texts(writer, "replace_object", "A person in green jeans.")
    assert found == {"A person in green shorts."}


def test_a_person_never_becomes_an_animal(writer):
    for true in ("A black man sits on a bench.", "A man sits on a bench."):
        assert not any("dog" in text for text in texts(writer, "replace_object", true))


def test_only_attested_words_are_put_in_and_no_synonym(writer):
    assert texts(writer, "replace_object", "A man reads a book.") == {
        "A woman reads a book.",
        "A child reads a book.",
    }


@pytest.mark.parametrize("said", ["A lady is reading.", "women", "A girl."])
def test_nothing_is_put_in_that_another_text_or_a_box_says(writer, said):
    found = texts(writer, "replace_object", "A man reads a book.", said)
    assert not any("woman" in text for text in found)


@pytest.mark.parametrize(
    ("true", "said"),
    [
        ("A black dog chases a white dog.", "The white dog chases its friend."),
        ("A man in red by a girl in blue.", "A guy in a blue shirt, and a woman wearing red."),
    ],
)
def test_a_swap_that_another_text_bears_out_is_not_made(writer, true, said):
    assert not texts(writer, "swap_attribute", true, said)


@pytest.mark.parametrize(
    ("kind", "true"),
    [
        ("swap_object", "A man sits by a woman."),
        ("swap_attribute", "A red bus by a white bus."),
        ("swap_attribute", "A black dog plays with a white dog."),
        ("swap_attribute", "A black dog runs while a white dog runs."),
        ("swap_attribute", "A man in red and a guy in blue are reading."),
        ("swap_attribute", "A man in red has a large hat."),
        ("replace_attribute", "A man in red and white is reading."),
        ("replace_attribute", "Three men read a book."),
        ("replace_attribute", "A black man sits on a bench."),
        ("replace_action", "A book sits on a bench."),
        ("add_attribute", "A man sits (benches)."),
        ("replace_object", "A man eats no banana."),
        ("replace_object", "A person pushes his friend."),
    ],
)
def test_a_change_that_may_leave_the_text_true_or_broken_is_not_made(writer, kind, true):
    assert not texts(writer, kind, true)


@pytest.mark.parametrize("text", ["", "...", "a", "of the", "red", "on top", "Man", "dog " * 500])
def test_any_text_can_be_given(writer, text):
    assert all(each["text"] != text for each in written(writer, text, split="train"))


def test_an_added_word_does_not_always_make_the_longer_text(writer):
    true = "An old man in a blue shirt sits on a bench."
    found = set().union(*(texts(writer, "add_attribute", true, seed=seed) for seed in range(10)))
    assert {len(text.split()) - len(true.split()) for text in found} == {1, 0, -3}
    assert "A man in a blue shirt sits on a red bench." in found


def test_words_are_chosen_by_their_effects(writer):
    true = "A man eats a banana."
    for effects, changed in (([(2, 1.0), (13, 0.0)], "man"), ([(2, 0.0), (13, 1.0)], "banana")):
        given = TrueText(true, effects)
        drawn = [texts(writer, "replace_object", given, per_kind=1, seed=n) for n in range(20)]
        assert sum(f" {changed}" not in text for [text] in drawn) >= 18


def test_a_negative_has_the_novelty_of_the_pair_that_it_changes(writer):
    true = TrueText("A red bus by a white car.", (), [(2, "novel"), (15, "seen"), (21, "seen")])
    novelty = {each["text"]: each["novelty"] for each in written(writer, true)}
    assert novelty["A white bus by a red car."] == novelty["A blue bus by a white car."] == "novel"
    assert novelty["A red bus by a blue car."] == "seen"


def test_only_the_test_split_may_have_a_held_out_pair(writer):
    true, leak = "A white bus by a red car.", "A red bus by a white car."
    assert leak in texts(writer, "swap_attribute", true)
    for split in ("train", "val"):
        found = [each["text"] for each in written(writer, true, split=split)]
        assert found and not any("red bus" in text for text in found)


@pytest.mark.parametrize(
    ("text", "leaks", "when_cautious"),
    [
        ("Two crimson buses.", True, True),
        ("The bus on the far side of the long street is red.", True, True),
        ("A red car and bus.", True, True),
        ("A bus, painted red.", True, True),
        ("A red car by a bus.", False, True),
        ("A red car waits in the long street by a bus.", False, False),
    ],
)
def test_what_counts_as_a_held_out_pair(writer, text, leaks, when_cautious):
    for cautious, expected in ((False, leaks), (True, when_cautious)):
        pairs = HeldOutPairs(RED_BUS, writer._parser, writer._contrasts, cautious)
        assert pairs.are_in(text) == expected


def test_a_training_query_gains_no_composition_that_training_lacks(usage):
    writer = NegativeWriter(usage, Restrictions({}, {}, {}, False, True), None)
    true, novel = "A man sits on a bench.", "A man sits under a bench."
    assert novel in texts(writer, "replace_relation", true)
    assert not texts(writer, "replace_relation", true, split="train")
    assert texts(writer, "replace_action", true, split="train") == {"A man stands on a bench."}


def test_the_lists_name_only_classes_and_words_that_they_have():
    contrasts = Contrasts({})
    for words in (contrasts.objects, contrasts.attributes, contrasts.actions):
        for word in words.class_of:
            assert word not in words.rivals(word)
    assert contrasts.conspicuous <= contrasts.objects.class_of.keys()
