"""Inputs that do not line up with a mask are refused, and padding of any kind is not."""

import copy
import dataclasses
import io

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from primschema import draw_masks
from primtrain import BatchMasks, apply_mask
from primtrain.masking.batch_masks import StoredMask
from training.masking.texts import MASK, samples_seen

pytestmark = pytest.mark.filterwarnings("error")

T = torch.tensor
WORDS = [[11, 12, 13, 14, 15], [21, 15], [31, 32, 15]]
EFFECTS = [np.arange(len(words)) for words in WORDS]
DRAWN = draw_masks("abc", EFFECTS, EFFECTS, seed=0, epoch=1)
MASKS = BatchMasks.from_arrays(DRAWN)
REAL = T(DRAWN.visual.high | DRAWN.visual.low)
FEATURES = torch.arange(1.0, 61).view(3, 5, 4) * REAL[..., None]


def padded(texts, width=5, pad=0):
    return T([(ids + [pad] * width)[:width] for ids in texts])


IDS = padded(WORDS)


@pytest.mark.parametrize("masks", [DRAWN, MASKS])
@pytest.mark.parametrize("width", [5, 6, 40])
@pytest.mark.parametrize("pad", [0, 1, -100, 50256])
def test_plain_padding_passes(masks, width, pad):
    ids = padded(WORDS, width, pad)
    features = F.pad(FEATURES.where(REAL[..., None], pad), (0, 0, 0, width - 5), value=pad)
    seen = samples_seen(ids, features, masks)
    for sample in ("invariant", "equivariant"):
        words, rows = (T(getattr(each, sample)) for each in (DRAWN.words, DRAWN.visual))
        assert seen[sample][0].equal(ids.masked_fill(F.pad(words, (0, width - 5)), MASK))
        assert seen[sample][1].equal(features * ~F.pad(rows, (0, width - 5))[..., None])
        assert type(seen[sample][0]) is torch.Tensor


@pytest.mark.parametrize("width", [5, 7, 40])
@pytest.mark.parametrize(
    "change",
    [
        lambda ids: [101, *ids, 102],
        lambda ids: [101, *ids],
        lambda ids: [ids[0], 99, *ids[1:]] if len(ids) == 2 else ids,
        lambda ids: [0] * (5 - len(ids)) + ids,
    ],
    ids=["special tokens", "a start token", "one split word", "left padding"],
)
def test_other_ids_are_refused_at_any_width(change, width):
    ids = padded(list(map(change, WORDS)), width)
    for call in (
        lambda: samples_seen(ids, FEATURES, DRAWN),
        lambda: samples_seen(ids, FEATURES, MASKS),
        lambda: apply_mask(ids, MASKS.words.invariant),
        lambda: apply_mask(ids, DRAWN.words.invariant, lengths=[5, 2, 3]),
    ):
        with pytest.raises(ValueError, match=r"not one for each word.*words_to_pieces"):
            call()
    assert len(samples_seen(ids, FEATURES, MASKS, check=False)) == 3


def test_a_mask_without_lengths_checks_the_ids_beyond_its_width():
    with pytest.raises(ValueError, match="words_to_pieces"):
        apply_mask(padded([[101, *ids, 102] for ids in WORDS], 7), DRAWN.words.invariant)


def test_an_end_token_warns_and_is_masked_as_before():
    with pytest.warns(UserWarning, match="only if it is an end token"):
        masked = apply_mask(padded([[*ids, 2] for ids in WORDS], 7), MASKS.words.equivariant, MASK)
    assert (masked[:, :5] == MASK).equal(MASKS.words.equivariant)


def test_too_few_ids_warn_unless_the_pad_id_also_stands_for_unknown_words():
    with pytest.warns(UserWarning, match="fewer ids than words"):
        apply_mask(padded([ids[1:] for ids in WORDS]), MASKS.words.invariant)
    apply_mask(padded([[11, 0, 13, 14, 15], [21, 0], WORDS[2]]), MASKS.words.invariant)


def test_masks_that_a_user_shifted_are_taken_as_they_are():
    shifted = {
        sample: np.pad(getattr(DRAWN.words, sample), ((0, 0), (1, 1)))
        for sample in ("equivariant", "invariant")
    }
    masks = dataclasses.replace(DRAWN, words=dataclasses.replace(DRAWN.words, **shifted))
    seen = samples_seen(padded([[101, *ids, 102] for ids in WORDS], 7), FEATURES, masks)
    assert (seen["equivariant"][0] == MASK).tolist() == shifted["equivariant"].tolist()


@pytest.mark.parametrize(
    "change",
    [nn.Linear(4, 300), nn.Dropout(), lambda rows: rows / rows.norm(dim=2, keepdim=True)],
    ids=["projected", "dropout", "padding of NaN"],
)
def test_features_that_were_changed_row_by_row_pass(change):
    assert len(samples_seen(IDS, change(F.pad(FEATURES, (0, 0, 0, 3))), MASKS)) == 3


@pytest.mark.parametrize("shape", [(3, 3, 8, 8), (3, 49, 4), (3, 6, 4), (3, 16, 3, 8, 8)])
def test_pixels_patches_and_other_frames_are_refused(shape):
    with pytest.raises(ValueError, match=r"regions_to_pixels.*regions_to_patches.*clips_to_frames"):
        samples_seen(IDS, torch.rand(shape), MASKS)


def test_rows_that_may_have_been_resampled_warn():
    with_positions = F.pad(FEATURES, (0, 0, 0, 3)) + torch.rand(8, 4)
    for rows in (torch.rand(3, 5, 4), with_positions):
        with pytest.warns(UserWarning, match="If they were resampled"):
            samples_seen(IDS, rows, MASKS)


def saved_and_loaded(masks):
    torch.save([*masks.words], file := io.BytesIO())
    file.seek(0)
    return masks._replace(words=type(masks.words)(*torch.load(file)))


def through_a_worker(masks):
    return next(iter(DataLoader([masks], batch_size=None, num_workers=1)))


def as_the_trainer_moves(value):
    if isinstance(value, tuple):
        return type(value)(as_the_trainer_moves(each) for each in value)
    return value.to(device="cpu", copy=True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "move", [copy.deepcopy, saved_and_loaded, through_a_worker, as_the_trainer_moves]
)
def test_masks_keep_their_lengths_when_they_are_moved(move):
    (equivariant, invariant), _, _ = move(MASKS)
    assert equivariant.lengths == invariant.lengths == [5, 2, 3]
    assert equivariant.tolist() == DRAWN.words.equivariant.tolist()
    assert not isinstance(equivariant[:, 1:], StoredMask)
