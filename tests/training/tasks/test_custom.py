"""A fourth task, registered from outside the package."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

import primtrain
from primschema import PrimError, TaskFormat
from primschema.hashing import item_id
from primschema.tasks import FORMATS
from primschema.writer import Sample
from primtrain.tasks import TASKS
from training.toy import read, weights, write_dataset

COLUMNS = [pa.field("label", pa.int32()), pa.field("note", pa.float32())]
FORMAT = TaskFormat("colour", "Name the colour of a region", COLUMNS)
SIDES = ("left", "right")


class Net(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.words = nn.EmbeddingBag(config.vocabulary_size, config.width, padding_idx=0)
        self.regions = nn.Linear(config.feature_dim, config.width)
        self.head = nn.Linear(config.width, 3)

    def forward(self, batch):
        text = self.words(batch["tokens"])[:, None]
        return self.head((self.regions(batch["features"]) * text).relu().sum(1))


class Colour(primtrain.Task):
    format = FORMAT
    model = Net
    metric = "accuracy"
    defaults = {"learning_rate": 0.02, "batch_size": 16}  # noqa: RUF012

    def loss(self, model, batch):
        return F.cross_entropy(model(batch), batch["label"])

    def predict(self, model, batch):
        return {"label": model(batch).argmax(1)}

    def score(self, items, predictions):
        return {"accuracy": pc.equal(items["label"], predictions["label"])}


def colour_world():
    """Each image has two coloured regions. The answer needs both the text and the image."""
    random = np.random.default_rng(0)

    def sample(name):
        colours = random.integers(3, size=2)
        items = [
            {"item_id": item_id(name, side), "media_id": name, "text": f"The {side} one"}
            | {"words": ["The", side, "one"], "label": int(colour)}
            for side, colour in zip(SIDES, colours, strict=True)
        ]
        features = np.hstack([np.eye(2), np.eye(3)[colours]])
        return Sample(name, items, np.ones((2, 4), np.float32), np.float16(features))

    sizes = {"train": 60, "val": 10, "test": 20}
    return {split: [sample(f"{split}{n}") for n in range(size)] for split, size in sizes.items()}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    for registry in (TASKS, FORMATS):
        monkeypatch.setattr(registry, "_registered", {})
    primtrain.register_task(Colour)


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "data", **colour_world(), task="colour")


def variant(**changes):
    return primtrain.register_task(type("Variant", (Colour,), changes))


def test_it_is_trained_saved_and_evaluated(dataset, tmp_path):
    run = primtrain.train(dataset, out=tmp_path / "run", width=32, depth=5, epochs=30)
    test = run.metrics["test"]
    assert (test["items"], test["images"]) == (40, 20)
    assert test["accuracy_high"] >= test["accuracy"] >= test["accuracy_low"] > 0.6
    assert primtrain.evaluate(run).metrics == run.metrics == read(run.path, "metrics.json")
    assert [run.settings[name] for name in ("model", "learning_rate", "depth")] == ["Net", 0.02, 5]
    assert read(run.path, "run.json")["model"]["depth"] == 5
    assert run.load_model().head.in_features == 32


def test_its_predictions_are_scored_and_its_runs_compared(dataset, tmp_path):
    first, second = (
        primtrain.train(dataset, out=tmp_path / f"run{epochs}", epochs=epochs, batch_size=60)
        for epochs in (1, 10)
    )
    predictions = primtrain.predict(first)
    assert primtrain.score(dataset, predictions).metrics == first.metrics
    lines = [f"{row['item_id']},{row['label']}" for row in predictions.rows]
    (tmp_path / "p.csv").write_text("\n".join(["item_id,label", *lines]))
    assert primtrain.score(dataset, tmp_path / "p.csv").metrics == first.metrics
    (tmp_path / "p.csv").write_text("\n".join(["item_id,label", *lines]) + "th")
    with pytest.raises(PrimError, match="`label` is not of the type int32"):
        primtrain.score(dataset, tmp_path / "p.csv")

    *_, last = primtrain.compare([first, second], out=tmp_path / "plot.svg").rows
    gain = second.metrics["test"]["accuracy"] - first.metrics["test"]["accuracy"]
    assert last["difference"] == pytest.approx(gain) != 0


def test_a_batch_is_the_public_loaders_with_tensors_for_numbers(dataset, tmp_path):
    seen = []
    variant(loss=lambda self, model, batch: seen.append(batch) or Colour.loss(self, model, batch))
    run = primtrain.train(dataset, out=tmp_path / "run", epochs=1, seed=3, workers=1)
    items, tokens = primtrain.ShardDataset(dataset, "train"), read(run.path, "vocabulary.json")
    sampler = primtrain.ShardSampler(items, 16, seed=3)
    loader = DataLoader(items, batch_sampler=sampler, collate_fn=primtrain.collate)
    for ours, theirs in zip(seen, loader, strict=True):
        assert ours.keys() == {*theirs, "tokens"}
        assert ours["item_id"] == theirs["item_id"]
        assert ours["note"] == theirs["note"] == [None] * len(ours["note"])
        torch.testing.assert_close(ours["features"], theirs["features"])
        torch.testing.assert_close(ours["label"], torch.tensor(theirs["label"]))
        assert [tokens[n] for n in ours["tokens"][0]] == theirs["text"][0].lower().split()


def test_a_metric_can_be_an_error(dataset, tmp_path):
    by_accuracy = primtrain.train(dataset, out=tmp_path / "accuracy", epochs=4)
    variant(
        metric="error",
        higher_is_better=False,
        score=lambda self, items, found: {"error": pc.not_equal(items["label"], found["label"])},
    )
    by_error = primtrain.train(dataset, out=tmp_path / "error", epochs=4)
    errors = [epoch["val_error"] for epoch in by_error.history()]
    assert by_error.metrics["val"]["error"] == min(errors) < max(errors)
    assert weights(by_error.path) == weights(by_accuracy.path)


def test_an_entry_point_needs_no_registering(dataset, tmp_path, monkeypatch, capsys):
    from primtrain.cli import main

    command = ["run", str(dataset), "--out", str(tmp_path / "run"), "--epochs=1", "--json"]
    monkeypatch.setattr(TASKS, "_registered", {})
    assert main(command) == 1
    assert "There is no task 'colour'" in capsys.readouterr().err

    package = tmp_path / "site" / "colours-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: colours\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[primtrain.tasks]\ncolour = {__name__}:Colour\n")
    monkeypatch.syspath_prepend(package.parent)
    assert main(command) == 0
    assert json.loads(capsys.readouterr().out)["test"]["items"] == 40


def test_another_label_makes_another_dataset(dataset, tmp_path):
    run, splits = primtrain.train(dataset, out=tmp_path / "run", epochs=1), colour_world()
    splits["test"][0].items[0]["label"] += 1
    with pytest.raises(PrimError, match="The test items of"):
        primtrain.evaluate(run, dataset=write_dataset(tmp_path / "other", **splits, task="colour"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"score": lambda *_: {"accuracy": 0.5}}, "one finite number for each of the 20 items"),
        ({"score": lambda *_: {"accuracy": [np.nan] + [1] * 19}}, "accuracy of item .* is NaN"),
        ({"metric": "f1"}, "metric is 'f1'"),
        ({"predict": lambda *_: {"label": torch.tensor(1)}}, "must give one 'label' for each"),
        ({"format": FORMAT.with_columns([pa.field("age", pa.int8())])}, "has no column 'age'"),
        ({"defaults": {"seed": 1}}, "cannot set 'seed'"),
        ({"defaults": {"epochs": 0}}, "`epochs=` is 0"),
    ],
)
def test_a_mistake_in_the_task_gives_no_metrics(dataset, tmp_path, changes, message):
    with pytest.raises(PrimError, match=message):
        variant(**changes)
        primtrain.train(dataset, out=tmp_path / "run", epochs=1)
    assert not (tmp_path / "run/metrics.json").exists()


def test_nan_features_are_not_scored_as_an_answer(tmp_path):
    splits = colour_world()
    splits["test"][3].features[0, 0] = np.nan
    dataset = write_dataset(tmp_path / "data", **splits, task="colour")
    with pytest.raises(PrimError, match="output is NaN"):
        primtrain.train(dataset, out=tmp_path / "run", epochs=1)


def test_only_a_subclass_with_a_name_of_its_own_is_registered():
    with pytest.raises(PrimError, match="must be a subclass"):
        primtrain.register_task(Colour())
    with pytest.raises(PrimError, match="'vqa' is built in"):
        variant(format=FORMATS["vqa"])
