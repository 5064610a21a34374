from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primprep.engine.ledger import Ledger
from primprep.language import find_tagger
from primprep.scoring.effects.similarities import LabelMatches, MomentCosines, Query, RandomScores
from primprep.scoring.effects.visual import frame_effects, min_max, moment_clips
from primprep.scoring.effects.words import WordEffects, key_words
from primprep.sources.corpus import Media, Moment, Text
from primprep.splits.official import OVERLAP, official_splits

QUESTION = "Is the material of the green cylinder the same as the thing in front of the ball?"
ITS_KEY_WORDS = ["material", "green", "cylinder", "green cylinder", "thing", "ball"]


def key_words_by(tagger, text):
    (tokens,) = find_tagger(tagger).load("cpu").parse([text])
    assert [text[token.start : token.end] for token in tokens] == [t.text for t in tokens]
    return key_words([token.text for token in tokens], [token.xpos for token in tokens])


def test_the_papers_example_has_its_six_key_words_with_nltk(shared):
    assert key_words_by(f"nltk:{shared}/models/nltk_data", QUESTION) == ITS_KEY_WORDS


def test_the_papers_example_has_its_six_key_words_with_the_builtin_tagger():
    assert key_words_by("builtin", QUESTION) == ITS_KEY_WORDS


def test_word_effects_follow_the_penn_families():
    tags = ["NNPS", "VBZ", "JJR", "RB", "RP", "WRB", "MD", "PRP", "CD", "."]
    assert WordEffects(1, 0.6, 0.1).of(tags) == [1, 1, 0.6, 0.6, 0.6, *[0.1] * 5]


@pytest.mark.parametrize(
    ("tagged", "expected"),
    [
        ("Small/JJ red/JJ cube/NN", ["small", "red", "cube", "small red cube"]),
        ("other/JJ big/JJ balls/NNS ;/NN balls/NNS", ["big", "balls", "big balls"]),
        ("red/JJ or/CC cube/NN", ["red", "cube"]),
        ("What/WP is/VBZ left/JJ ?/.", []),
    ],
)
def test_key_words(tagged, expected):
    words, tags = zip(*(token.split("/") for token in tagged.split()), strict=True)
    assert key_words(words, tags) == expected


@given(st.lists(st.integers(-1000, 1000), min_size=1))
def test_min_max_keeps_order_and_spans_0_to_1_unless_all_are_equal(scores):
    effects = min_max(np.float32(scores))
    assert (effects.min(), effects.max()) == ((0, 1) if len(set(scores)) > 1 else (0.5, 0.5))
    assert (np.diff(effects[np.argsort(scores)]) >= 0).all()


def test_clevrs_rarer_adjectives_stay_in_their_phrase():
    found = key_words_by("builtin", "Is there a large cyan matte cube?")
    assert found == ["large", "cyan", "matte", "cube", "large cyan matte cube"]


def test_min_max_does_not_magnify_rounding():
    assert min_max(np.float32([0.3, 0.3000001, 0.2999999])).tolist() == [0.5] * 3
    assert min_max(np.float32([0.3, 0.3001])).tolist() == [0, 1]
    assert min_max(np.float32([-3e38, 3e38])).tolist() == [0, 1]


def test_outside_clips_are_scaled_among_themselves():
    scores = np.float32([2, 99, -99, 4, 3])
    assert frame_effects(scores, [1, 2]).tolist() == [0, 1, 1, 1, 0.5]
    assert frame_effects(scores, [0, 1, 2, 3]).tolist() == [1, 1, 1, 1, 0.5]
    assert frame_effects(scores, [0, 1, 2, 3, 4]).tolist() == [1] * 5


@pytest.mark.parametrize(
    ("moment", "clips"), [((2.5, 7.5), [1, 2, 3]), ((0, 10), [0, 1, 2, 3, 4]), ((4.1, 4.2), [2])]
)
def test_a_moment_always_has_a_clip(moment, clips):
    assert moment_clips(Moment(*moment), duration=10, count=5) == clips


def test_scorers_without_a_model():
    query = Query("id", ["shiny balls", "red"], [0, 1])
    names = [("red", "metal", "sphere"), ("blue", "rubber", "sphere"), ("traffic light",)]
    assert LabelMatches(names).of(query, None).tolist() == [2, 1, 0]
    clips = np.float16([[2, 0], [0, 2], [3, 3], [0, 0]])
    assert MomentCosines(None).of(query, lambda _: clips) == pytest.approx([0.5**0.5] * 2 + [1, 0])
    first, again, other = (RandomScores(seed, 5).of(query, None).tolist() for seed in (0, 0, 1))
    assert first == again != other


def video(media_id, *splits):
    texts = [Text(split, "", Moment(0, 1), split) for split in splits]
    return Media(str(media_id), splits[0], Path(), None, None, texts)


def test_test_splits_share_media_with_each_other_and_never_with_training():
    media = [video(number, "train") for number in range(20)]
    media += [video("both", "trivial", "novel"), video("leak", "train", "novel")]
    ledger = Ledger()
    ledger.read("text", 24)
    splits = official_splits(
        media, {name: name for name in ("train", "trivial", "novel")}, 0, ledger
    )
    assert {name: len(members) for name, members in splits.items()} == {
        "train": 19,
        "val": 1,
        "trivial": 1,
        "novel": 2,
    }
    assert [text.split for record in splits["novel"] for text in record.texts] == ["novel"] * 2
    tally = ledger.close({"media": 0, "text": 23, "box": 0})["text"]
    assert tally.excluded_by_reason == {OVERLAP: 1}
