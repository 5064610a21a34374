from math import log

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch
from torch import nn

from primschema import Dataset
from primtrain.evaluation.bootstrap import Bootstrap
from primtrain.loop.hardware import Hardware
from primtrain.models import ModelConfig
from primtrain.tasks import find_task, open_benchmark
from primtrain.tasks.predictor import Predictor
from training.toy import image, write_dataset

TRAIN = ["Red bus", "red cat", "big cat"]


class FixedAnswers(nn.Module):
    """Always "big" with 1/2 or "red" with 1/4, then "bus" with 1/2 or "cat" with 1/8."""

    def __init__(self, vocabulary):
        super().__init__()
        rows = []
        for stated in ({"big": 1 / 2, "red": 1 / 4}, {"bus": 1 / 2, "cat": 1 / 8}):
            rest = (1 - sum(stated.values())) / (len(vocabulary) - 2)
            rows.append([stated.get(token, rest) for token in vocabulary.tokens])
        self.logits = torch.tensor(rows).log() + 3

    def forward(self, inputs):
        assert inputs.targets.all()
        return self.logits.repeat(len(inputs.tokens), 1)


def predict(root, val=(), test=(), **options):
    train = [image(text, text, (0, 1)) for text in TRAIN]
    benchmark = open_benchmark(Dataset(write_dataset(root, train, val, test, **options)))
    tokens = benchmark.vocabulary.tokens
    config = ModelConfig(
        name="", vocabulary=tokens, vocabulary_size=len(tokens), feature_dim=0, width=1, dropout=0
    )
    predictor = Predictor(find_task("compositions"), benchmark, config, Hardware.choose("cpu", 0))
    return benchmark, predictor.predict_groups(FixedAnswers(benchmark.vocabulary))


def score(root, val=(), test=(), **options):
    benchmark, predictions = predict(root, val, test, **options)
    return benchmark.metrics(predictions)


@pytest.mark.parametrize("copies", [1, 60])
def test_figures_match_those_worked_out_by_hand(tmp_path, copies):
    captions = [
        ("big bus", (0, 1)),
        ("cat is big", (2, 0)),
        ("red cat", (0, 1)),
        ("mauve cat", (0, 1)),
        ("BIG tram", (0, 1)),
    ]
    test = [image(f"{text}{n}", text, pair) for text, pair in captions for n in range(copies)]
    figures = score(tmp_path, test=test)["test_seen"]
    assert {
        name: figures[name] for name in figures if not name.endswith(("_low", "_high"))
    } == pytest.approx(
        {
            "items": 5 * copies,
            "images": 5 * copies,
            "accuracy": 4 / 10,
            "both_accuracy": 1 / 5,
            "modifier_accuracy": 3 / 5,
            "noun_accuracy": 1 / 5,
            # Eight labels are known: big three times, bus, red, and cat three times.
            "cross_entropy": (4 * log(2) + log(4) + 3 * log(8)) / 8,
            "unknown_label_share": 2 / 10,
            # The baseline says "red cat".
            "baseline_accuracy": 4 / 10,
            "baseline_both_accuracy": 1 / 5,
            "baseline_modifier_accuracy": 1 / 5,
            "baseline_noun_accuracy": 3 / 5,
        },
        rel=1e-5,
    )


def test_each_item_counts_in_its_own_group_only(tmp_path):
    texts = {"seen": "big cat", "novel": "big bus", "unseen": "red tram"}
    val, test = (
        [image(split + novelty, text, (0, 1), novelty=novelty) for novelty, text in texts.items()]
        for split in ("val", "test")
    )
    metrics = score(tmp_path, val, test)
    assert {name: (row["items"], row["accuracy"]) for name, row in metrics.items()} == {
        "val": (2, 1 / 4),
        "test_seen": (1, 1 / 2),
        "test_novel": (1, 1),
        "test_unseen": (1, 0),
    }


def test_the_harmonic_mean_is_of_seen_and_novel_pairs_and_val_has_one_with_pairs_of_its_own(
    tmp_path,
):
    def split(name, right_of_four):
        return [
            image(
                f"{name}{novelty}{n}",
                ("red cat", "big bus")[n % 4 < right],
                (0, 1),
                novelty=novelty,
            )
            for novelty, right in right_of_four.items()
            for n in range(40)
        ]

    val, test = split("val", {"seen": 4, "novel": 0}), split("test", {"seen": 3, "novel": 1})
    metrics = score(tmp_path, val, test, settings={"val_pairs": {"big bus": {}}})
    novel = metrics["test_novel"]
    assert novel["harmonic_mean"] == pytest.approx(2 / (4 / 3 + 4))
    assert 0.15 < novel["harmonic_mean_low"] < 0.3 and 0.45 < novel["harmonic_mean_high"] < 0.6
    assert (metrics["val"]["items"], metrics["val_novel"]["harmonic_mean"]) == (40, 0)


def test_undefined_figures_are_left_out(tmp_path):
    metrics = score(tmp_path, test=[image("1", "mauve tram", (0, 1), novelty="novel")])
    assert metrics["val"] == metrics["test_seen"] == {"items": 0}
    assert metrics["test_novel"]["unknown_label_share"] == 1
    assert "cross_entropy" not in metrics["test_novel"]


def test_a_novel_item_counts_for_each_of_its_held_out_pairs(tmp_path):
    held_out = {"big bus": ["big bus", "big plane"], "red bus": ["big bus"], "big cat": []}
    test = []
    for text, pairs in held_out.items():
        test.append(image(text, text, (0, 1), novelty="novel" if pairs else "seen"))
        test[-1].items[0]["heldout_pairs"] = pairs
    benchmark, predictions = predict(tmp_path, test=test)
    rows = benchmark.by_pair(predictions)
    names = ("split", "pair", "items", "accuracy", "accuracy_low")
    assert [tuple(map(row.get, names)) for row in rows] == [
        ("test_novel", "big bus", 2, 3 / 4, 1 / 2),
        ("test_novel", "big plane", 1, 1, None),
        ("test_seen", "big cat", 1, 1 / 2, None),
    ]


def test_an_interval_has_the_binomial_width_however_many_copies_an_image_has():
    images, correct = np.arange(400), np.arange(400) < 120
    figures = Bootstrap(images).mean("x", correct)
    margin = 1.96 * (0.3 * 0.7 / 400) ** 0.5
    assert list(figures.values()) == pytest.approx([0.3, 0.3 - margin, 0.3 + margin], abs=0.006)
    order = np.random.default_rng(0).permutation(4000) % 400
    assert Bootstrap(images[order]).mean("x", correct[order]) == pytest.approx(figures)


def test_intervals_cover_the_truth_95_times_in_100_when_images_differ_in_size():
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        images = np.repeat(np.arange(100), random.integers(1, 10, 100))
        correct = random.random(len(images)) < random.random(100)[images]
        figures = Bootstrap(images).mean("x", correct)
        covered += figures["x_low"] <= 0.5 <= figures["x_high"]
    assert covered / 400 == pytest.approx(0.95, abs=0.03)


def test_a_change_is_paired_so_that_an_even_gain_has_no_spread(tmp_path):
    test = [image(str(n), f"big {noun}", (0, 1)) for n, noun in enumerate(["bus", "cat"] * 10)]
    benchmark, after = predict(tmp_path, test=test)
    # Before, every modifier was wrong, and every loss was 1 higher.
    seen = after["test_seen"]
    worse = [seen["noun"], seen["noun"], *(pc.add(losses, 1) for losses in seen.columns[2:])]
    metrics = benchmark.with_changes(
        after | {"test_seen": pa.table(worse, seen.column_names)}, after
    )
    figures = metrics["test_seen"]
    assert figures["accuracy_low"] < figures["accuracy"] == 3 / 4 < figures["accuracy_high"]
    assert metrics["pretrained_test_seen"]["accuracy"] == 1 / 4
    for end in ("", "_low", "_high"):
        assert figures[f"accuracy_change{end}"] == 1 / 2
        assert figures[f"cross_entropy_change{end}"] == pytest.approx(-1)
