import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from primtrain import fomaml_loss, maml_loss, reptile_loss
from primtrain.data.pair_batches import PairBatch
from primtrain.objectives.pretrain import word_loss
from training.models.networks import MODELS, WORDS, make_inputs, make_model

RATE = 0.05


def gradient(loss, model):
    return parameters_to_vector(torch.autograd.grad(loss, list(model.parameters())))


def adapted_copy(model, loss, support, steps):
    """The inner loop with nothing of ours: a deep copy, and PyTorch's own SGD."""
    twin = copy.deepcopy(model)
    optimizer = torch.optim.SGD(twin.parameters(), RATE)
    for _ in range(steps):
        optimizer.zero_grad()
        loss(twin, support).backward()
        optimizer.step()
    return twin


def assert_matches_finite_differences(model, loss, episodes, steps):
    def by_hand(weights):
        torch.manual_seed(0)  # The same dropout each time.
        vector_to_parameters(weights, model.parameters())
        return sum(loss(adapted_copy(model, loss, s, steps), q).item() for s, q in episodes)

    def meta_gradient(method):
        torch.manual_seed(0)
        value = sum(method(model, loss, *e, inner_lr=RATE, inner_steps=steps) for e in episodes)
        return value.item(), gradient(value, model)

    weights = parameters_to_vector(model.parameters()).detach()
    (value, exact), (_, first_order) = meta_gradient(maml_loss), meta_gradient(fomaml_loss)
    assert torch.equal(parameters_to_vector(model.parameters()), weights)
    assert value == pytest.approx(by_hand(weights), rel=1e-12)
    for direction in F.normalize(torch.randn(3, len(weights), dtype=torch.float64)):
        step = 1e-5 * direction
        slope = (by_hand(weights + step) - by_hand(weights - step)) / 2e-5
        assert exact @ direction == pytest.approx(slope, rel=1e-6, abs=1e-9)
        # Or the test could not tell whether the second-order term is there.
        assert first_order @ direction != pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize(("steps", "training"), [(1, False), (3, False), (2, True)])
@pytest.mark.parametrize("name", MODELS)
def test_maml_matches_finite_differences_through_the_real_models(name, steps, training):
    sets = [PairBatch(make_inputs(seed=seed), torch.randint(WORDS, (4,))) for seed in range(4)]
    model = make_model(name).train(training)
    assert_matches_finite_differences(model, word_loss, [sets[:2], sets[2:]], steps)


class Stranger(nn.Module):
    """Someone else's model: PyTorch's fused attention, and one weight under two names."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(7, 4)
        self.layer = nn.TransformerEncoderLayer(4, 2, 8, dropout=0.0, batch_first=True)
        self.decoder = nn.Linear(4, 7)
        self.decoder.weight = self.embedding.weight

    def loss(self, tokens):
        return F.cross_entropy(self.decoder(self.layer(self.embedding(tokens))).mT, tokens.flip(1))


def test_maml_keeps_tied_weights_tied_in_any_module():
    model = Stranger().double()
    assert_matches_finite_differences(model, Stranger.loss, [torch.randint(7, (2, 3, 5))], 2)
    assert model.decoder.weight is model.embedding.weight


class Regression:
    """A linear model with half the mean squared error, whose inner loop has a closed form."""

    def __init__(self, steps):
        torch.manual_seed(0)
        self.model = nn.Linear(3, 1, bias=False).double()
        self.support, self.query = ((x[:, :3], x[:, 3]) for x in torch.randn(2, 8, 4).double())
        x, y = self.support
        optimum = torch.linalg.solve(x.T @ x, x.T @ y)
        self.jacobian = (torch.eye(3) - RATE * x.T @ x / 8).matrix_power(steps)
        self.initial = self.model.weight.detach()[0].clone()
        self.adapted = optimum + self.jacobian @ (self.initial - optimum)
        x, y = self.query
        self.query_gradient = x.T @ (x @ self.adapted - y) / 8

    @staticmethod
    def loss(model, batch):
        return F.mse_loss(model(batch[0])[:, 0], batch[1]) / 2


@pytest.mark.parametrize("steps", [1, 4])
def test_maml_and_fomaml_match_their_closed_forms(steps):
    line = Regression(steps)
    expected = {fomaml_loss: line.query_gradient, maml_loss: line.jacobian @ line.query_gradient}
    for method, closed_form in expected.items():
        sets = (line.support, line.query)
        value = method(line.model, line.loss, *sets, inner_lr=RATE, inner_steps=steps)
        torch.testing.assert_close(gradient(value, line.model), closed_form, rtol=0, atol=1e-12)


@pytest.mark.parametrize("steps", [1, 4])
def test_reptile_moves_part_of_the_way_to_the_adapted_weights(steps):
    line, epsilon = Regression(steps), 0.3
    on_the_way = [adapted_copy(line.model, line.loss, line.support, n) for n in range(steps)]
    value = reptile_loss(line.model, line.loss, line.support, inner_lr=RATE, inner_steps=steps)
    torch.testing.assert_close(value, sum(line.loss(m, line.support) for m in on_the_way) / steps)
    value.backward()
    torch.optim.SGD(line.model.parameters(), epsilon * RATE * steps).step()
    expected = line.initial + epsilon * (line.adapted - line.initial)
    torch.testing.assert_close(line.model.weight[0], expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("method", [maml_loss, fomaml_loss, reptile_loss])
def test_frozen_and_unused_weights_are_left_alone_and_zero_steps_are_refused(method):
    line = Regression(1)
    model = line.model
    model.bias = nn.Parameter(torch.ones(1).double(), requires_grad=False)
    model.spare = nn.Parameter(torch.ones(1))
    sets = (line.support,) if method is reptile_loss else (line.support, line.query)
    method(model, line.loss, *sets, inner_lr=RATE, inner_steps=2).backward()
    assert [name for name, p in model.named_parameters() if p.grad is not None] == ["weight"]
    with pytest.raises(ValueError, match="at least 1"):
        method(model, line.loss, *sets, inner_lr=RATE, inner_steps=0)
