"""A command from before the defaults changed still gets the model and the method that it meant."""

from pathlib import Path

import pytest
from torch import nn

from primtrain.runs.experiment import Experiment
from primtrain.settings import RunSettings
from primtrain.tasks.compositions import CompositionTask

FORMAT_1 = Path(__file__).parents[1] / "format1"
OWN = f"{__name__}:Own"


class Own(nn.Module):
    """It is never built."""


def chosen(dataset, **settings):
    choices = Experiment(RunSettings(FORMAT_1 / dataset, device="cpu", **settings)).choices
    assert not choices.ignored
    return choices.recorded


@pytest.mark.parametrize(
    ("dataset", "settings", "model", "method"),
    [
        ("tvg", {}, "span-conv", "baseline"),
        ("tvg", {"ssl_weight": 3}, "span-conv", "effects"),
        ("tvg", {"anchors": 4}, "2d-tan", "baseline"),
        ("tvg", {"kernel": 5}, "2d-tan", "baseline"),
        ("tvg", {"clips": 16}, "2d-tan", "baseline"),
        ("tvg", {"profile": "paper"}, "2d-tan", "effects"),
        ("tvg", {"model": OWN}, OWN, "effects"),
        ("tvg", {"init": FORMAT_1 / "ms-2d-tan-run"}, "ms-2d-tan", "effects"),
        ("vqa", {"profile": "paper"}, "glt", "effects"),
        ("vqa", {"model": OWN}, OWN, "effects"),
        ("vqa", {"init": FORMAT_1 / "glt-run"}, "glt", "effects"),
        ("vqa", {"init": FORMAT_1 / "glt-run", "method": "baseline"}, "glt", "baseline"),
    ],
)
def test_settings_choose_the_model_and_the_method(dataset, settings, model, method):
    recorded = chosen(dataset, **settings)
    assert (recorded["model"], recorded["method"]) == (model, method)


def test_a_run_from_a_released_one_keeps_its_rates_and_is_not_corrected():
    recorded = chosen("dataset", init=FORMAT_1 / "run", method="pretrain")
    names = ("correction", "batch_size", "learning_rate")
    assert [recorded[name] for name in names] == [False, 64, 1e-3]


@pytest.mark.parametrize(
    ("settings", "epochs"),
    [({}, 4), ({"neighbours": 0}, 20), ({"model": "lxmert"}, 20), ({"model": OWN}, 20)],
)
def test_only_a_model_with_neighbours_gets_fewer_epochs(monkeypatch, settings, epochs):
    items = Experiment(RunSettings(FORMAT_1 / "dataset")).benchmark.train.num_rows
    monkeypatch.setattr(CompositionTask, "items_per_run", 20 * items)
    assert chosen("dataset", method="pretrain", **settings)["epochs"] == epochs
