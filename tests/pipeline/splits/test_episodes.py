from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from primprep.language.synonyms import Synonyms
from primprep.splits.episodes import EpisodeSource, Target, item_table
from primschema import PrimError

SYNONYMS = Synonyms({"small": ("small", "little")}, {"dog": ("dog", "puppy")}, {})
HEADS = {"little": "small", "puppy": "dog"}
LISTS = ("support_modifier", "support_noun", "query")

PAIRS = st.builds(
    Target,
    st.sampled_from(["small", "little", "red"]),
    st.sampled_from(["dog", "puppy", "bus"]),
    st.just("adjective"),
)
ITEMS = st.lists(st.tuples(st.integers(0, 25).map(str), PAIRS), min_size=12, max_size=60)


def meaning(pair):
    return [HEADS.get(word, word) for word in pair]


def allowed(items, target):
    """The rows that each list may hold, worked out one item at a time."""
    barred = {image for image, pair in items if meaning(pair) == meaning(target)}
    elsewhere = [(row, pair) for row, (image, pair) in enumerate(items) if image not in barred]
    return {
        "support_modifier": {row for row, pair in elsewhere if pair.modifier == target.modifier},
        "support_noun": {row for row, pair in elsewhere if pair.noun == target.noun},
        "query": {row for row, (_, pair) in enumerate(items) if pair == target},
    }


def draw(items, shots, count=12, seed=0, order=1):
    ids = [str(row) for row in range(len(items))]
    return list(
        EpisodeSource(item_table(items[::order]), SYNONYMS).episodes(
            ids[::order], shots, count, seed
        )
    )


def grid(side, copies):
    pairs = [Target(f"a{i}", f"n{j}", "adjective") for i in range(side) for j in range(side)]
    return [(f"{pair} {copy}", pair) for pair in pairs for copy in range(copies)]


@given(ITEMS, st.integers(1, 3))
def test_support_never_comes_from_an_image_with_the_target(items, shots):
    episodes = draw(items, shots)
    possible = any(min(map(len, allowed(items, pair).values())) >= shots for _, pair in items)
    assert len(episodes) == (12 if possible else 0)
    for episode in episodes:
        rows = allowed(items, Target(episode["modifier"], episode["noun"], episode["kind"]))
        for name in LISTS:
            assert len(set(episode[name])) == shots
            assert set(map(int, episode[name])) <= rows[name]
    assert draw(items, shots, order=-1) == episodes


@given(ITEMS)
def test_a_refusal_gives_the_largest_number_that_works(items):
    largest = max(min(map(len, allowed(items, pair).values())) for _, pair in items)
    source = EpisodeSource(item_table(items), SYNONYMS)
    with pytest.raises(PrimError, match=f"is `shots={largest}`\\." if largest else "Leave out"):
        source.choose_shots(largest + 1)
    assert bool(source.choose_shots(None)) == bool(largest)
    if largest:
        assert source.choose_shots(largest) == largest


@pytest.mark.parametrize(("copies", "shots"), [(40, 32), (5, 5)])
def test_the_default_adapts_to_the_corpus(copies, shots):
    assert EpisodeSource(item_table(grid(4, copies)), SYNONYMS).choose_shots(None) == shots


def test_targets_take_turns_and_prefixes_are_smaller_draws():
    episodes = draw(grid(3, 8), shots=4, count=18)
    assert set(Counter((e["modifier"], e["noun"]) for e in episodes).values()) == {2}
    assert len({tuple(episode["query"]) for episode in episodes}) == 18
    cut = [episode | {name: episode[name][:2] for name in LISTS} for episode in episodes[:5]]
    assert draw(grid(3, 8), shots=2, count=5) == cut
    assert draw(grid(3, 8), shots=4, count=18, seed=1) != episodes


def test_the_same_two_words_bar_an_image_whatever_their_kind():
    target = Target("open", "door", "adjective")
    items = [("1", target), ("2", Target("open", "door", "verb"))]
    items += [("2", Target("open", "box", "adjective")), ("3", Target("open", "bag", "adjective"))]
    items += [("4", Target("red", "door", "adjective"))]
    (episode,) = {tuple(e[name][0] for name in LISTS) for e in draw(items, 1)}
    assert episode == ("3", "4", "0")
