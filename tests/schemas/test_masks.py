import math
from fractions import Fraction

import numpy as np
import pytest
import xxhash
from hypothesis import example, given
from hypothesis import strategies as st

from primschema import MaskRates, draw_masks
from primschema.hashing import draw

EFFECTS = st.lists(
    st.sampled_from([0.0, 0.6, 1.0]) | st.floats(0, 1, width=32), min_size=1, max_size=12
)
RATE = st.integers(0, 100).map(lambda percent: percent / 100)
RATES = st.builds(
    MaskRates,
    **{
        f"{modality}_{use}": RATE
        for modality in ("word", "visual")
        for use in ("high", "equivariant", "invariant")
    },
    strict=st.booleans(),
)


@st.composite
def items(choose):
    visual = choose(EFFECTS)
    start = choose(st.integers(0, len(visual)))
    moment = list(range(start, choose(st.integers(start, len(visual)))))
    visual = [1.0 if clip in moment else effect for clip, effect in enumerate(visual)]
    return choose(st.text(max_size=4)), choose(EFFECTS), visual, moment


def masks_of(batch, seed=0, epoch=0, rates=None):
    ids, words, visual, moments = zip(*batch, strict=True)
    masks = draw_masks(
        ids, words, visual, seed=seed, epoch=epoch, rates=rates, moment_clips=moments
    )
    return [
        {
            (modality, name): set(np.flatnonzero(flags[row]).tolist())
            for modality in ("words", "visual")
            for name, flags in vars(getattr(masks, modality)).items()
        }
        | {"u": float(masks.u[row])}
        for row in range(len(batch))
    ]


def mix(z):
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def plain_masks(item, seed, epoch, rates):
    """The steps of docs/effects.md, one item and one integer at a time."""
    item_id, words, visual, moment = item

    def bits(index, *purpose):
        start = mix(xxhash.xxh3_64_intdigest(item_id.encode()) ^ draw(seed, *purpose))
        return mix((start + (index + 1) * 0x9E3779B97F4A7C15) % 2**64)

    def first(members, share, key):
        return set(sorted(members, key=key)[: math.ceil(Fraction(str(share)) * len(members))])

    def modality(name, effects, inside, prefix):
        effects = np.float32(effects).tolist()
        every = set(range(len(effects)))
        rate = {use: getattr(rates, f"{prefix}_{use}") for use in ("equivariant", "invariant")}
        high = first(
            every,
            getattr(rates, f"{prefix}_high"),
            lambda i: (-effects[i], i not in inside, bits(i, name, "ties")),
        )
        high |= {i for i in every if rates.strict and effects[i] == max(effects)}
        sets = {
            "high": high,
            "low": every - high,
            "equivariant": first(
                high,
                rate["equivariant"],
                lambda i: (i not in inside, bits(i, name, "equivariant", epoch)),
            ),
            "invariant": first(
                every - high, rate["invariant"], lambda i: bits(i, name, "invariant", epoch)
            ),
        }
        for sample in rate:
            if (bits(0, sample, epoch) < 2**63) != (name == "words"):
                sets[sample] = set()
        total = sum(effects[i] for i in high)
        share = sum(effects[i] for i in sets["equivariant"]) / total if total else 0
        return {(name, key): members for key, members in sets.items()}, share

    word_sets, word_share = modality("words", words, [], "word")
    visual_sets, visual_share = modality("visual", visual, moment, "visual")
    return word_sets | visual_sets | {"u": pytest.approx(word_share + visual_share, abs=1e-6)}


@given(st.lists(items(), min_size=1, max_size=4), st.integers(0, 9), st.integers(0, 9), RATES)
@example([("one of each", [1.0], [0.5], [])], 0, 0, MaskRates())
@example([("all equal", [0.0] * 5, [0.5] * 7, [])], 0, 0, MaskRates())
@example([("a moment fills its video", [1.0, 0.0], [1.0] * 4, [0, 1, 2, 3])], 0, 1, MaskRates())
@example([("exact ceiling", [0.6] * 100, [0.5], [])], 0, 0, MaskRates(word_high=0.07))
def test_a_batch_equals_the_documented_steps(batch, seed, epoch, rates):
    assert masks_of(batch, seed, epoch, rates) == [
        plain_masks(item, seed, epoch, rates) for item in batch
    ]


@given(items(), st.integers(1, 9))
def test_the_papers_rules_hold(item, epoch):
    _, words, visual, moment = item
    (first,), (later,) = masks_of([item]), masks_of([item], epoch=epoch)
    for name, effects, tenths in (("words", words, 7), ("visual", visual, 5)):
        high, low = later[name, "high"], later[name, "low"]
        assert (high, low) == (first[name, "high"], first[name, "low"])
        assert (len(high), len(high | low)) == (-(-tenths * len(effects) // 10), len(effects))
        assert all(np.float32(effects[h]) >= np.float32(effects[i]) for h in high for i in low)
        assert later[name, "equivariant"] <= high
        assert later[name, "invariant"] <= low
    assert bool(later["words", "equivariant"]) != bool(later["visual", "equivariant"])
    assert not (later["words", "invariant"] and later["visual", "invariant"])
    for chosen in (later["visual", "high"], later["visual", "equivariant"]):
        assert chosen <= set(moment) or set(moment) <= chosen
    assert 0 <= later["u"] <= 1


def test_strict_mode_keeps_nouns_and_true_clips_out_of_the_low_set():
    item = ("a", [1, 1, 1, 1, 0], [1, 1, 1, 0], [0, 1, 2])
    (loose,), (strict,) = masks_of([item]), masks_of([item], rates=MaskRates(strict=True))
    assert len(loose["visual", "low"]) == 2
    assert (strict["words", "low"], strict["visual", "low"]) == ({4}, {3})


def test_the_coins_are_fair_and_independent_and_ties_fall_evenly():
    ids = [str(number) for number in range(4000)]
    masks = draw_masks(ids, [[1] * 10] * 4000, [[1] * 4] * 4000, seed=0, epoch=0)
    equivariant, invariant = masks.words.equivariant.any(1), masks.words.invariant.any(1)
    assert [
        equivariant.mean(),
        invariant.mean(),
        (equivariant & invariant).mean(),
    ] == pytest.approx([0.5, 0.5, 0.25], abs=0.03)
    assert masks.words.high.mean(0) == pytest.approx([0.7] * 10, abs=0.03)


def test_the_masks_of_format_1_never_change():
    item = ("golden", [0, 1, 1, 0, 0.6, 1, 0], [0.25, 1, 1, 1, 0, 0.5], [2, 3])
    drawn = [masks_of([item], seed=7, epoch=epoch)[0] for epoch in range(3)]
    samples = [(m, s) for s in ("equivariant", "invariant") for m in ("words", "visual")]
    assert [[sorted(masks[key]) for key in samples] for masks in drawn] == [
        [[4, 5, 6], [], [], [0, 4]],
        [[1, 2, 6], [], [], [0, 5]],
        [[1, 2, 6], [], [], [0, 5]],
    ]


@pytest.mark.parametrize("visual", [[None], [[np.nan]], [[-1]], [[1], [1]]])
def test_effects_that_are_absent_or_invalid_are_refused(visual):
    with pytest.raises(ValueError, match=r"[Ee]ffects|column"):
        draw_masks(["a"], [[1]], visual, seed=0, epoch=0)
