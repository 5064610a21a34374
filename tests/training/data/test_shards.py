"""ShardDataset, ShardSampler and collate, in someone's own loop."""

import pickle
import shutil
from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from primschema import Dataset, DatasetError, draw_masks
from primtrain import ShardDataset, ShardSampler, collate
from primtrain.objectives import Hyperparameters
from primtrain.objectives.pretrain import Pretraining
from training.toy import image, pair_batcher, world, write_dataset


class Ids:
    def __init__(self, count):
        self.item_ids = list(map(str, range(count)))


def loader(dataset, sampler, **options):
    return DataLoader(dataset, batch_sampler=sampler, collate_fn=collate, **options)


def rows_by_rank(count, size, ranks, **options):
    samplers = [
        ShardSampler(Ids(count), size, rank=rank, world_size=ranks, **options)
        for rank in range(ranks)
    ]
    passes = [[[getattr(v, "row", v) for v in batch] for batch in sampler] for sampler in samplers]
    assert list(map(len, passes)) == list(map(len, samplers))
    return passes


def test_items_are_what_was_written(toy_dataset):
    samples = world()["train"]
    dataset = pickle.loads(pickle.dumps(ShardDataset(toy_dataset.parent, "train")))
    assert len(dataset) == len(samples)
    for item, sample in zip(dataset, samples, strict=True):
        assert item["item_id"] == sample.items[0]["item_id"]
        assert item["words"] == sample.items[0]["words"]
        assert item["features"].dtype == torch.float32
        assert np.array_equal(item["features"], sample.features)
        assert np.array_equal(item["boxes"], sample.boxes)
    assert dataset[-1]["media_id"] == samples[-1].media_id
    with pytest.raises(IndexError):
        dataset[-len(samples) - 1]


def test_batches_are_padded_and_can_be_lean(tmp_path):
    train = [image(str(n), "red bus", (0, 1), features=[[n]] * n) for n in (1, 2)]
    root = write_dataset(tmp_path, train)
    dataset = ShardDataset(root, "train", columns=["noun"], dtype=torch.float16)
    (batch,) = loader(dataset, ShardSampler(dataset, 2, train=False))
    assert batch.keys() == {"item_id", "noun", "features", "boxes", "row_counts"}
    torch.testing.assert_close(batch["features"], torch.tensor([[[1], [0]], [[2], [2]]]).half())
    assert (batch["row_counts"].tolist(), batch["boxes"].shape) == ([1, 2], (2, 2, 4))
    with pytest.raises(ValueError, match="no column 'caption'"):
        ShardDataset(root, "train", columns=["caption"])


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.bfloat16])
def test_a_batch_and_its_items_are_plain_dicts_that_share_no_memory(tmp_path, dtype):
    train = [image(str(n), "old red bus", (0, 2), (1, 2), features=[[n]]) for n in range(1, 9)]
    dataset = ShardDataset(write_dataset(tmp_path, train), "train", dtype=dtype)
    items = dataset.__getitems__(range(16))
    batch = collate(items)
    assert {type(batch), *map(type, items)} == {dict}
    assert batch["features"].flatten().tolist() == [1 + n // 2 for n in range(16)]
    assert batch["features"].dtype == dtype
    batch["features"].zero_()
    items[0]["features"].zero_()
    items[0]["words"].clear()
    assert (items[1]["features"].item(), items[1]["words"]) == (1, ["old", "red", "bus"])


@pytest.mark.parametrize("task", ["compositions", "vqa", "tvg"])
@pytest.mark.parametrize("train", [False, True])
@pytest.mark.parametrize("columns", [None, ["text"]])
def test_a_batch_is_the_same_whether_or_not_its_items_are_made(datasets, task, train, columns):
    dataset = ShardDataset(datasets[task], "train", columns=columns)
    sampler, twin = (ShardSampler(dataset, 9, train=train, seed=3) for _ in range(2))
    assert len(dataset.loader(sampler)) == len(twin)
    for found, indices in islice(zip(dataset.loader(sampler), twin, strict=True), 3):
        expected = collate([dataset[index] for index in indices])
        assert list(found) == list(expected)
        for name, value in expected.items():
            if isinstance(value, list):
                assert found[name] == value
            else:
                torch.testing.assert_close(found[name], value, rtol=0, atol=0)


def test_the_loader_gives_the_items_of_a_subclass(toy_dataset):
    class Blind(ShardDataset):
        def __getitems__(self, indices):
            items = super().__getitems__(indices)
            return [item | {"features": 0 * item["features"]} for item in items]

    (plain,), (blind,) = (
        kind(toy_dataset, "train").loader([range(6)]) for kind in (ShardDataset, Blind)
    )
    assert plain["features"].any() and not blind["features"].any()


def test_a_collate_function_gets_a_plain_list(toy_dataset):
    assert next(iter(DataLoader(ShardDataset(toy_dataset, "train"), 6, collate_fn=type))) is list


def test_the_loaders_workers_follow_the_epochs(toy_dataset):
    dataset = ShardDataset(toy_dataset, "train")
    ours = dataset.loader(ShardSampler(dataset, 8), num_workers=1, persistent_workers=True)
    plain = DataLoader(dataset, batch_sampler=ShardSampler(dataset, 8), collate_fn=collate)
    found, expected = (
        [[(batch["item_id"], batch["epoch_masks"].tolist()) for batch in each] for _ in range(2)]
        for each in (ours, plain)
    )
    assert found == expected and found[0] != found[1]


def test_an_open_dataset_or_a_filtered_table_can_be_served(toy_dataset):
    dataset = Dataset(toy_dataset)
    whole = ShardDataset(dataset, "test")
    part = ShardDataset.from_table(dataset, dataset.items("test").take([5, 2]), columns=["noun"])
    assert part.item_ids == [whole[5]["item_id"], whole[2]["item_id"]]
    assert part[1].keys() == {"item_id", "noun", "features", "boxes"}
    assert torch.equal(part[1]["features"], whole[2]["features"])


def test_no_features_and_no_items_are_fine(tmp_path):
    root = write_dataset(tmp_path, [image("1", "old red bus", (0, 2), (1, 2))])
    (batch,) = DataLoader(ShardDataset(root, "train"), batch_size=2, collate_fn=collate)
    assert batch["modifier_index"] == [0, 1]
    assert (batch["features"].shape, batch["boxes"].shape) == ((2, 0, 0), (2, 0, 4))
    empty = ShardDataset(root, "val")
    assert list(loader(empty, ShardSampler(empty, 4, train=False))) == []


@given(st.integers(8, 200), st.integers(16, 50), st.integers(1, 8))
def test_ranks_take_equal_steps_over_the_same_global_batches(count, size, ranks):
    (alone,), shared = rows_by_rank(count, size, 1), rows_by_rank(count, size, ranks)
    assert sorted(row for batch in alone for row in batch) == list(range(count))
    assert all(len(batch) == size for batch in alone[:-2])
    steps = list(zip(*shared, strict=True))
    assert [[row for part in step for row in part] for step in steps] == alone
    assert all(part for step in steps for part in step)


@given(st.integers(0, 60), st.integers(1, 20), st.integers(1, 9))
def test_evaluation_sees_each_item_once(count, size, ranks):
    passes = rows_by_rank(count, size, ranks, train=False)
    assert sorted(row for own in passes for batch in own for row in batch) == list(range(count))


def test_too_many_ranks_are_refused_on_every_rank_before_a_step():
    for rank in range(4):
        with pytest.raises(ValueError, match="cannot be shared by 4 ranks"):
            next(iter(ShardSampler(Ids(10), 4, rank=rank, world_size=4)))


def test_a_resumed_pass_is_the_rest_of_its_epoch_and_the_next_is_whole():
    unbroken, resumed = ShardSampler(Ids(50), 8, seed=3), ShardSampler(Ids(50), 8, seed=3)
    epochs = [list(unbroken) for _ in range(3)]
    resumed.set_epoch(1, step=4)
    assert (list(resumed), list(resumed)) == (epochs[1][4:], epochs[2])


def test_the_sampler_gives_the_batches_and_masks_of_primtrain_run(toy_dataset):
    dataset, (items, _) = ShardDataset(toy_dataset, "train"), pair_batcher(toy_dataset)
    sampler, ids = ShardSampler(dataset, 50, seed=5), dataset.item_ids
    sampler.set_epoch(2)
    objective = Pretraining(items, Hyperparameters(epochs=3, batch_size=50, seed=5))
    for batch, (part,) in zip(loader(dataset, sampler), objective.steps(2, 1), strict=True):
        assert batch["item_id"] == [ids[row] for row in part.request.rows]
        assert torch.equal(batch["epoch_masks"], objective.load(part.request).inputs.targets)


@pytest.mark.parametrize("workers", [{}, {"num_workers": 2, "persistent_workers": True}])
def test_order_and_masks_change_each_epoch_unasked(datasets, workers):
    dataset = ShardDataset(datasets["tvg"], "train")
    batches, orders = loader(dataset, ShardSampler(dataset, 20, seed=1), **workers), []
    for epoch in range(3):
        orders.append([])
        for batch in batches:
            orders[-1] += batch["item_id"]
            columns = [batch[name] for name in ("item_id", "word_effects", "visual_effects")]
            masks = draw_masks(*columns, moment_clips=batch["moment_clips"], seed=1, epoch=epoch)
            assert (batch["epoch_masks"].u.numpy() == masks.u).all()
            assert (batch["epoch_masks"].visual.invariant.numpy() == masks.visual.invariant).all()
        assert sorted(orders[-1]) == sorted(dataset.item_ids)
    assert orders[0] != orders[1] != orders[2]


@pytest.mark.parametrize("fault", ["cut between members", "cut in a member", "altered", "missing"])
def test_a_damaged_shard_stops_the_epoch(toy_dataset, tmp_path, fault):
    root = shutil.copytree(toy_dataset, tmp_path / "data")
    item = Dataset(root).items("train").to_pylist()[60]
    shard, offset = root / item["shard"], item["features_offset"]
    data = shard.read_bytes()
    shard.unlink()
    if kept := {
        "cut between members": data[: offset - 512],
        "cut in a member": data[: offset + 130],
        "altered": data[: offset + 130] + bytes([data[offset + 130] ^ 1]) + data[offset + 131 :],
    }.get(fault):
        shard.write_bytes(kept)
    with pytest.raises(DatasetError, match=item["shard"]):
        dataset = ShardDataset(root, "train")
        list(loader(dataset, ShardSampler(dataset, 16)))
    with pytest.raises(DatasetError, match=item["shard"]):
        Dataset(root).padded_features([item])


@pytest.mark.parametrize("change", [-1, 1, 1000])
def test_a_wrong_number_of_rows_is_refused(tmp_path, change):
    dataset = Dataset(write_dataset(tmp_path, [image("1", "red bus", (0, 1), features=[[1], [2]])]))
    item = dataset.item("train", 0)
    assert dataset.padded_features([item]).tolist() == [[[1], [2]]]
    with pytest.raises(DatasetError, match="lacks the recorded shape"):
        dataset.padded_features([item | {"row_count": 2 + change}])


@pytest.mark.parametrize("in_place", [True, False], ids=["a folder", "like a URL"])
def test_padded_features_are_the_items_own(toy_dataset, monkeypatch, in_place):
    dataset = Dataset(toy_dataset)
    items = dataset.items("train").slice(0, 5).to_pylist()
    expected = dataset.features_of(items)
    if in_place:
        monkeypatch.delattr(Dataset, "features_of")
    else:
        monkeypatch.delattr(type(dataset.storage), "read_ends")
    for padded, features in zip(dataset.padded_features(items), expected, strict=True):
        assert np.array_equal(padded[: len(features)], features)
        assert not padded[len(features) :].any()
