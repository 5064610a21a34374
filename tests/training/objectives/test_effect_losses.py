"""Each term against the paper's equations, worked out in plain numbers."""

from math import exp, log, sqrt

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from primschema import draw_masks
from primtrain import (
    EffectsObjective,
    MomentMap,
    answer_ssl_loss,
    apply_mask,
    contrastive_loss,
    map_loss,
    map_ssl_loss,
)
from primtrain.masking.batch_masks import BatchMasks, Hidden

T = torch.tensor
# The original, the invariant and the equivariant sample of one item.
ANSWERS = [[0.7, 0.2, 0.1], [0.5, 0.3, 0.2], [0.25, 0.25, 0.5]]
CELLS = [[0.8, 0.6, 0.1], [0.7, 0.4, 0.3], [0.2, 0.5, 0.9]]
# Against the moment (0, 4) their IoUs are 1, 0.75 and 0.25. The last is no moment of the video.
SPANS, TARGETS = [[0.0, 4], [0, 3], [3, 4], [0, 4]], [1, 0.5, 0]
MASKS = BatchMasks(
    words=Hidden(equivariant=T([[True, False]]), invariant=T([[False, False]])),
    visual=Hidden(equivariant=T([[False]]), invariant=T([[True]])),
    u=T([0.4]),
)


def cosine(a, b):
    dot = sum(x * y for x, y in zip(a, b, strict=True))
    return dot / sqrt(sum(x * x for x in a) * sum(y * y for y in b))


def contrast(original, invariant, equivariant):
    near, far = exp(cosine(original, invariant)), exp(cosine(original, equivariant))
    return -log(near / (near + far))


def bce(cells):
    terms = (y * log(p) + (1 - y) * log(1 - p) for p, y in zip(cells, TARGETS, strict=True))
    return -sum(terms) / 3


def which_sample(words, features):
    return 2 * (words[:, 0] == 9) + (features[:, 0, 0] == 0)


def answerer(words, features):
    return T(ANSWERS).log()[which_sample(words, features)] + 5


def grounder(words, features):
    logits = F.pad(T(CELLS).logit()[which_sample(words, features)], (0, 1), value=50)
    valid = T([True, True, True, False]).expand_as(logits)
    return [MomentMap(logits, T(SPANS).expand(len(words), -1, -1), valid)] * 2


def total(model, loss, labels, **options):
    objective = EffectsObjective(model, loss, mask_token=9, **options)
    return objective(T([[1, 2]]), T([[[3.0]]]), labels=labels, masks=MASKS).item()


@pytest.mark.parametrize("in_turn", [False, True])
def test_the_whole_loss_on_answers(in_turn):
    expected = -log(0.7) - 0.3 * log(0.5) + 30 * 0.4 * 0.25 + 3 * contrast(*ANSWERS)
    for labels in (T([0]), T([[1.0, 0, 0]])):
        found = total(answerer, F.cross_entropy, labels, task="vqa", in_turn=in_turn)
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("in_turn", [False, True])
def test_the_whole_loss_on_two_maps(in_turn):
    ssl = 0.4 * (0.2 * 1 + 0.5 * 0.5 + 0.9 * 0) / 3
    each = bce(CELLS[0]) + 0.2 * bce(CELLS[1]) + 20 * ssl + 0.1 * contrast(*CELLS)
    found = total(grounder, map_loss, T([[0.0, 4]]), task="tvg", in_turn=in_turn)
    assert found == pytest.approx(2 * each)


@pytest.mark.parametrize(
    ("off", "samples", "expected"),
    [
        (("invariant", "ssl", "contrastive"), 1, -log(0.7)),
        (("invariant", "contrastive"), 2, -log(0.7) + 3),
        (("ssl", "contrastive"), 2, -log(0.7) - 0.3 * log(0.5)),
        (("contrastive",), 3, -log(0.7) - 0.3 * log(0.5) + 3),
        (("invariant", "ssl"), 3, -log(0.7) + 3 * contrast(*ANSWERS)),
    ],
)
def test_each_ablation_runs_only_the_samples_that_it_needs(off, samples, expected):
    batches = []

    def model(words, features):
        batches.append(len(words))
        return answerer(words, features)

    weights = {f"{term}_weight": 0 for term in off}
    assert total(model, F.cross_entropy, T([0]), task="vqa", **weights) == pytest.approx(expected)
    assert batches == [samples]


def test_terms_are_means_over_items_and_over_a_batchs_valid_cells():
    u, probabilities = T([1, 0.5]), T([[0.9, 0.1], [0.4, 0.6]])
    assert answer_ssl_loss(probabilities, T([0, 1]), u) == pytest.approx((0.9 + 0.3) / 2)
    valid = T([[True, True], [False, True]])
    found = map_ssl_loss(probabilities, T([[1, 0.5], [1, 0.2]]), valid, u)
    assert found == pytest.approx((0.9 + 0.05 + 0.06) / 3)
    first, second = T([[1.0, 0], [1, 0]]), T([[0.0, 1], [1, 0]])
    assert contrastive_loss(first, first, second) == pytest.approx((log(1 + exp(-1)) + log(2)) / 2)


def test_u_is_the_masked_share_of_the_high_sets_effect():
    words, regions = [1, 0.6, 0, 1], [0.2, 1, 0.5, 0]
    ids = list(map(str, range(60)))
    masks = draw_masks(ids, [words] * 60, [regions] * 60, seed=0, epoch=0)
    # Two of the three high words, or both of the two high regions.
    assert sorted(set(masks.u.tolist())) == pytest.approx([1.6 / 2.6, 2 / 2.6, 1])
    by_words = masks.words.equivariant @ words / 2.6
    assert masks.u == pytest.approx(by_words + masks.visual.equivariant @ regions / 1.5)


def test_the_gradient_reaches_all_three_samples_alike_in_one_batch_or_in_turn():
    embedding, linear = nn.Embedding(10, 4), nn.Linear(3, 4)
    words, features = F.pad(torch.randint(1, 9, (6, 4)), (0, 1)), torch.randn(6, 4, 3)
    masks = draw_masks(
        "abcdef", torch.rand(6, 4).numpy(), torch.rand(6, 4).numpy(), seed=1, epoch=2
    )

    def gradient(in_turn):
        objective = EffectsObjective(
            lambda words, features: embedding(words).mean(1) * linear(features).amax(1),
            F.cross_entropy,
            task="vqa",
            mask_token=9,
            in_turn=in_turn,
        )
        loss = objective(words, features, labels=torch.arange(6) % 4, masks=masks)
        return torch.autograd.grad(loss, [embedding.weight, linear.weight])

    torch.testing.assert_close(gradient(False), gradient(True))
    assert gradient(False)[0][9].any()


@pytest.mark.parametrize("in_turn", [False, True])
def test_inputs_by_keyword_reach_each_sample(in_turn):
    def model(words, features, *, attention_mask, names, scale, absent):
        assert attention_mask.tolist() == [[1, 0]] * len(words)
        assert (names, scale, absent) == (["a"] * len(words), 2, None)
        return answerer(words, features)

    objective = EffectsObjective(model, F.cross_entropy, task="vqa", mask_token=9, in_turn=in_turn)
    named = {"attention_mask": T([[1, 0]]), "names": ["a"], "scale": T(2), "absent": None}
    found = objective(T([[1, 2]]), T([[[3.0]]]), labels=T([0]), masks=MASKS, **named)
    assert found == pytest.approx(total(answerer, F.cross_entropy, T([0]), task="vqa"))


def test_a_tokenizer_without_a_mask_token_is_named_as_the_cause():
    with pytest.raises(ValueError, match="has no mask token"):
        EffectsObjective(answerer, F.cross_entropy, task="vqa", mask_token=None)


def test_masks_leave_their_input_alone_and_refuse_values_that_were_cropped():
    words = T([[4, 5, 0]])
    assert apply_mask(words, [[False, True]], 3).tolist() == [[4, 3, 0]]
    assert words.tolist() == [[4, 5, 0]]
    with pytest.raises(ValueError, match="then crop"):
        apply_mask(words, [[False] * 4])
