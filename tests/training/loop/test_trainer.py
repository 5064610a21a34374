import math

import pytest
import torch
from torch import nn

from primschema import PrimError
from primtrain.loop.hardware import Hardware
from primtrain.loop.trainer import Plan, Recorder, Trainer, Validation, rate_factor
from primtrain.objectives import Part


class Descent(Recorder):
    """An objective that keeps records. Each step lowers the model's one weight by its slope."""

    steps_per_epoch = 2

    def __init__(self, slope=1.0):
        self.slope = slope
        self.events, self.saved, self.passes = [], {}, set()

    def steps(self, epoch, ranks):
        return [[Part(self.slope, 0.25), Part(self.slope, 0.75)]] * self.steps_per_epoch

    def load(self, request):
        return torch.tensor([request])

    def loss(self, model, batch):
        output = model(batch)
        self.passes.add((output.dtype, model.training))
        return output.sum()

    def log(self, event, epoch, step, figures):
        self.events.append({"step": step, **figures})

    def save_checkpoint(self, weights, epoch):
        self.saved[epoch] = weights["weight"].item()

    def fit(self, scores=None, epochs=None, patience=0, clip_norm=100.0, precision="fp32"):
        model = nn.Linear(1, 1, bias=False)
        nn.init.zeros_(model.weight)
        plan = Plan("descent", epochs or len(scores), "constant", clip_norm, patience)
        optimizer = torch.optim.SGD(model.parameters(), lr=1)
        trainer = Trainer(model, self, optimizer, plan, Hardware.choose("cpu", 0, precision), self)
        return trainer.fit(scores and Validation(lambda _: {"error": scores.pop(0)}, "error"))


def test_the_first_best_epoch_is_kept():
    descent = Descent()
    assert descent.fit([3, 4, 1, 1, 2]) == 3
    assert descent.saved == {1: -2, 3: -6}
    logged = [(event["step"], event["loss"], event["val_error"]) for event in descent.events]
    assert logged == [(2, -0.5, 3), (4, -2.5, 4), (6, -4.5, 1), (8, -6.5, 1), (10, -8.5, 2)]


def test_training_stops_when_patience_runs_out():
    descent = Descent()
    assert descent.fit([3, 4, 2, 5, 5, 0], patience=2) == 3
    assert len(descent.events) == 5


def test_without_validation_the_last_epoch_is_kept():
    assert Descent().fit(epochs=4, patience=1) == 4


def test_gradients_are_clipped():
    descent = Descent(slope=50.0)
    descent.fit(epochs=1, clip_norm=0.25)
    assert descent.saved[1] == pytest.approx(-0.5)


@pytest.mark.parametrize(
    ("precision", "dtype"), [("auto", torch.float32), ("bf16", torch.bfloat16)]
)
def test_steps_run_in_training_mode_at_the_chosen_precision(precision, dtype):
    descent = Descent()
    descent.fit([2, 1], precision=precision)
    assert descent.passes == {(dtype, True)}


def test_a_non_finite_loss_stops_before_anything_is_saved():
    descent = Descent(slope=math.nan)
    with pytest.raises(PrimError, match="step 1, in descent epoch 1/2: the loss is nan"):
        descent.fit(epochs=2)
    assert not descent.saved


def test_the_linear_schedule_rises_then_falls_and_wastes_no_step():
    factors = [rate_factor("linear", step, 40) for step in range(40)]
    assert factors == pytest.approx([1 / 2, 1, *(n / 39 for n in range(38, 0, -1))])
    assert rate_factor("linear", 0, 1) == 1
