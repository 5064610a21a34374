import numpy as np
import pytest
import torch

from primschema import DatasetError
from primschema.counters import item_keys
from primtrain.data.masks import pair_masks
from primtrain.data.pair_batches import PairRequest
from primtrain.data.shuffling import epoch_order
from primtrain.data.vocabulary import UNKNOWN
from primtrain.objectives import Hyperparameters
from primtrain.objectives.pretrain import Pretraining
from training.toy import image, loaded_steps, pair_batcher, write_dataset

MODIFIER, NOUN, BOTH = [True, False], [False, True], [True, True]


def spell(items, vocabulary, rows, targets):
    """A batch's texts and labels, as words."""
    batch = items.batch_hiding(PairRequest(np.array(rows), np.array(targets)))
    texts = [" ".join(vocabulary.tokens[n] for n in line) for line in batch.inputs.tokens]
    return texts, [vocabulary.tokens[n] if n != UNKNOWN else None for n in batch.labels]


def test_an_item_hides_its_own_words_and_no_others(tmp_path):
    train = [image("1", "A Red bus is old", (1, 2), (4, 2)), image("2", "big cat", (0, 1))]
    items, vocabulary = pair_batcher(write_dataset(tmp_path, train))
    for _ in range(2):
        assert spell(items, vocabulary, [0, 1, 2, 0], [MODIFIER, BOTH, NOUN, NOUN]) == (
            [
                "[CLS] a [MASK] bus is old [SEP]",
                "[CLS] a red [MASK] is [MASK] [SEP]",
                "[CLS] big [MASK] [SEP] [PAD] [PAD] [PAD]",
                "[CLS] a red [MASK] is old [SEP]",
            ],
            ["red", "old", "bus", "cat", "bus"],
        )


def test_unknown_words_are_masks_as_input_and_no_token_as_labels(tmp_path):
    test = [image("2", "[PAD] a mauve bus", (2, 3))]
    root = write_dataset(tmp_path, [image("1", "a red bus", (1, 2))], test=test)
    assert spell(*pair_batcher(root, "test"), [0], [BOTH]) == (
        ["[CLS] [MASK] a [MASK] [MASK] [SEP]"],
        [None, "bus"],
    )


@pytest.mark.parametrize(
    ("pair", "text"),
    [
        ((98, 99), "w94 w95 w96 w97 [MASK] [MASK]"),
        ((90, 10), "w9 [MASK] w11 w89 [MASK] w91"),
    ],
)
def test_a_long_caption_keeps_its_pair(tmp_path, pair, text):
    caption = " ".join(f"w{n}" for n in range(100))
    items, vocabulary = pair_batcher(
        write_dataset(tmp_path, [image("1", caption, pair)]), "train", 8
    )
    assert spell(items, vocabulary, [0], [BOTH]) == (
        [f"[CLS] {text} [SEP]"],
        [f"w{n}" for n in pair],
    )


@pytest.mark.parametrize(("visual_input", "visible"), [("all", 2), ("image", 1), ("none", 0)])
def test_each_item_gets_its_own_first_regions_less_those_ablated(tmp_path, visual_input, visible):
    train = [
        image("1", "red bus", (0, 1), features=[[1], [2], [3]]),
        image("2", "red bus", (0, 1), features=[[4]]),
    ]
    root = write_dataset(tmp_path, train, images_per_shard=1)
    items, _ = pair_batcher(root, max_regions=2, visual_input=visual_input)
    inputs = items.batch_hiding(PairRequest(np.array([1, 0]), np.array([BOTH, BOTH]))).inputs
    features = torch.tensor([[[4], [0]], [[1], [2]]]).half()
    first = [0, 1 / 50, 2 / 100, 3 / 50]
    boxes = torch.tensor([[first, [0, 0, 0, 0]], [first, [4 / 100, 5 / 50, 6 / 100, 7 / 50]]])
    features[:, visible:] = boxes[:, visible:] = 0
    torch.testing.assert_close((inputs.features, inputs.boxes), (features, boxes))
    assert inputs.region_counts.tolist() == [1, 2]


@pytest.mark.parametrize("pair", [(0, 2), (-1, 1), (1, 1)])
def test_a_pair_that_is_not_two_words_is_refused(tmp_path, pair):
    root = write_dataset(tmp_path, [image("1", "red bus", pair), image("2", "big cat", (0, 1))])
    with pytest.raises(DatasetError, match="is not two of its words"):
        pair_batcher(root)


@pytest.mark.parametrize("novelty", [None, "held out"])
def test_an_item_that_would_count_in_no_group_is_refused(tmp_path, novelty):
    root = write_dataset(tmp_path, [image("1", "red bus", (0, 1), novelty=novelty)])
    with pytest.raises(DatasetError, match=f"novelty is {novelty!r}"):
        pair_batcher(root)


def test_masks_are_a_third_each_and_fresh_for_each_seed_and_epoch():
    ids = item_keys(map(str, range(6000)))
    masks = pair_masks(ids, 0, 1)
    kinds, counts = np.unique(masks, axis=0, return_counts=True)
    assert kinds.tolist() == [NOUN, MODIFIER, BOTH]
    assert counts / 6000 == pytest.approx(1 / 3, abs=0.02)
    for seed, epoch in [(1, 1), (0, 2)]:
        agreement = (masks == pair_masks(ids, seed, epoch)).all(axis=1).mean()
        assert agreement == pytest.approx(1 / 3, abs=0.02)
        assert (epoch_order(ids, 0, 1) == epoch_order(ids, seed, epoch)).mean() < 0.01


def test_an_items_draws_do_not_depend_on_the_other_items():
    names = [str(n) for n in range(100)]
    some = names[::-3]
    everything, part = item_keys(names), item_keys(some)
    assert (pair_masks(everything, 0, 1)[::-3] == pair_masks(part, 0, 1)).all()
    order = [names[row] for row in epoch_order(everything, 0, 1)]
    assert [some[row] for row in epoch_order(part, 0, 1)] == [n for n in order if n in some]


def test_an_epoch_visits_every_item_once(tmp_path):
    train = [image(str(n), "red bus", (0, 1), features=[[n]]) for n in range(23)]
    items, _ = pair_batcher(write_dataset(tmp_path, train, images_per_shard=4))
    objective = Pretraining(items, Hyperparameters(epochs=1, batch_size=5))
    batches = [batch.inputs.features.flatten() for (batch,) in loaded_steps(objective)]
    assert len(batches) == objective.steps_per_epoch == 5
    assert sorted(torch.cat(batches).tolist()) == list(range(23))
