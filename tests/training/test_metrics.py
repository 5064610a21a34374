from math import log

import pytest
import torch
from torch import nn

from primschema import Dataset
from primtrain.compositions import CompositionTask
from primtrain.hardware import Hardware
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


def score(root, val=(), test=()):
    train = [image(text, text, (0, 1)) for text in TRAIN]
    dataset = Dataset(write_dataset(root, train, val, test))
    task = CompositionTask(dataset, 64, 100, Hardware.choose("cpu", 0))
    return task.score(FixedAnswers(task.vocabulary))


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
    assert score(tmp_path, test=test)["test_seen"] == pytest.approx(
        {
            "items": 5 * copies,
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


def test_undefined_figures_are_left_out(tmp_path):
    metrics = score(tmp_path, test=[image("1", "mauve tram", (0, 1), novelty="novel")])
    assert metrics["val"] == metrics["test_seen"] == {"items": 0}
    assert metrics["test_novel"]["unknown_label_share"] == 1
    assert "cross_entropy" not in metrics["test_novel"]
