"""Layers in ShardDataset and collate, and training on a layer's features."""

import pickle
import shutil

import numpy as np
import pyarrow as pa
import pytest
import torch
from PIL import Image

import primtrain
from primschema import Dataset, DatasetError, PrimError
from primtrain import ShardDataset, collate
from training.toy import read, weights, write_dataset
from training.toy_effects import question_world
from training.toy_layers import add_layer, shade

BRIEFLY = {"device": "cpu", "width": 16, "epochs": 1}


@pytest.fixture
def root(tmp_path):
    return write_dataset(tmp_path / "set", **question_world(), task="vqa", images_per_shard=15)


def small(picture):
    return torch.tensor(np.array(picture.resize((2, 2))))


def test_every_kind_of_layer_gives_each_item_its_own_data(root):
    kinds = {"images": "images", "clips": "frames", "clip": "features", "mine": "columns"}
    for name, kind in kinds.items():
        add_layer(root, name, kind)
    for split in ("train", "test"):
        dataset = pickle.loads(pickle.dumps(ShardDataset(root, split, layers=list(kinds))))
        assert len(dataset) == Dataset(root).sizes[split]
        for item in dataset:
            own, rows = shade(item["media_id"]), len(item["features"])
            assert item["image"].getpixel((0, 0)) == (own,) * 3
            assert item["image_size"] == item["image"].size
            assert len(item["image_boxes"]) == len(item["frames"]) == rows
            assert torch.equal(item["clip"], torch.full((rows, 5), own / 256))
            assert item["shade"] == own


def test_collate_stacks_pads_or_lists(root):
    add_layer(add_layer(root, "images", "images"), "clips", "frames")
    add_layer(root, "own", "features", same_rows=False)
    layers = ["images", "clips", "own"]
    batch = collate(ShardDataset(root, "train", layers=layers, columns=[]).__getitems__([0, 2]))
    assert all(isinstance(each, Image.Image) for each in [*batch["image"], *batch["frames"][0]])
    assert (batch["own"].shape, batch["own_boxes"].shape) == ((2, 4, 5), (2, 4, 4))
    assert batch["own_counts"].tolist() == [3, 4]
    assert not batch["own"][0, 3].any()
    assert batch["image_boxes"].shape == (2, 3, 4)
    assert not [key for key in batch if key.startswith("_")]

    batch = collate(
        ShardDataset(root, "train", layers=layers, transform=small).__getitems__([0, 2])
    )
    assert (batch["image"].shape, batch["frames"].shape) == ((2, 2, 2, 3), (2, 3, 2, 2, 3))
    assert batch["frames_counts"].tolist() == [2, 3]
    uneven = collate(list(ShardDataset(root, "train", layers=["images"], transform=np.array)))
    assert isinstance(uneven["image"], list)


def test_a_table_may_mix_splits(root):
    dataset = Dataset(add_layer(root, "images", "images"))
    table = pa.concat_tables([dataset.items("test")[:3], dataset.items("train")[:3]])
    for item in ShardDataset.from_table(dataset, table, layers=["images"]):
        assert item["image"].getpixel((0, 0))[0] == shade(item["media_id"])


@pytest.mark.parametrize("option", [{"layers": ["clip"]}, {"features": "clip"}])
def test_items_that_a_layer_lacks_are_left_out_and_counted(root, option, capsys):
    add_layer(root, "clip", "features", lacking={"train0", "train17"})
    dataset = ShardDataset(root, "train", **option)
    assert "Leaving out 5 items of 100" in capsys.readouterr().err
    assert {item["media_id"] for item in dataset} == {f"train{n}" for n in {*range(40)} - {0, 17}}


def test_wrong_layers_are_refused(root):
    add_layer(add_layer(root, "images", "images"), "small", "images")
    add_layer(root, "mine", "columns", column="words")
    add_layer(root, "own", "features", same_rows=False)
    for options, message in [
        ({"layers": ["images", "small"]}, "'image' from both the layer 'images' and .* 'small'"),
        ({"layers": ["mine"]}, "'words' from both"),
        ({"layers": ["image"]}, "no layer 'image'"),
        ({"features": "images"}, "holds images"),
        ({"features": "own"}, "its own regions"),
    ]:
        with pytest.raises(DatasetError, match=message):
            ShardDataset(root, "train", **options)
    with pytest.raises(ValueError, match="is for pictures"):
        ShardDataset(root, "train", transform=small)


def test_a_layer_stands_in_for_the_features(root):
    stored = ShardDataset(root, "train")
    swapped = ShardDataset(add_layer(root, "clip", "features"), "train", features="clip")
    for before, item in zip(stored, swapped, strict=True):
        expected = torch.full((len(before["boxes"]), 5), shade(item["media_id"]) / 256)
        assert torch.equal(item["features"], expected)
        assert torch.equal(item["boxes"], before["boxes"])


def test_a_run_remembers_its_layer_of_features(root, tmp_path):
    add_layer(root, "clip", "features")
    plain = primtrain.train(root, out=tmp_path / "plain", **BRIEFLY)
    run = primtrain.train(root, out=tmp_path / "clip", features="clip", seed=1, **BRIEFLY)
    assert "features" not in plain.settings
    assert (run.settings["features"], read(run.path, "run.json")["model"]["feature_dim"]) == (
        "clip",
        5,
    )
    assert primtrain.evaluate(run).metrics == run.metrics
    rows = primtrain.compare([plain, run], out=tmp_path / "plot.png").rows
    assert {(row["run"], row["seeds"]) for row in rows} == {("plain", 1), ("clip", 1)}
    later = primtrain.train(root, out=tmp_path / "later", init=run, device="cpu", epochs=1)
    assert later.settings["features"] == "clip"
    assert weights(later.path) != weights(run.path)
    with pytest.raises(PrimError, match=r"differs in .*features"):
        primtrain.train(root, out=run.path, seed=1, **BRIEFLY)
    add_layer(root, "clip", "features", lacking={"test0"})
    with pytest.raises(PrimError, match="differ from those that the run used"):
        primtrain.evaluate(run)


def test_episodes_need_all_their_images(toy_dataset, tmp_path):
    root = shutil.copytree(toy_dataset, tmp_path / "set")
    add_layer(root, "clip", "features", lacking=Dataset(root).items("train")[1].to_pylist()[:99])
    with pytest.raises(DatasetError, match=r"episodes .* use images that the layer 'clip' lacks"):
        primtrain.train(root, out=tmp_path / "run", features="clip", **BRIEFLY)
