"""Episodes replayed from a graph. Recorded operators stand in for a GPU's recorded kernels."""

from functools import partial

import pytest
import torch
from torch.autograd.graph import get_gradient_edge
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from primschema import PrimError
from primtrain import fomaml_loss, maml_loss, reptile_loss
from primtrain.data.pair_batches import PairBatch
from primtrain.objectives.pretrain import word_loss
from primtrain.objectives.replay import ReplayedLoss
from primtrain.objectives.replayed_episodes import ReplayedEpisodes
from training.models.networks import WORDS, make_inputs, make_model

WAITS_FOR_THE_DEVICE = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}


class Recording(TorchDispatchMode):
    """Like a CUDA graph, it runs no Python again, and writes into the same memory each time."""

    def __init__(self, work):
        super().__init__()
        self.calls = []
        with self:
            work()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        # Indexing has the tag for the sake of boolean masks.
        by_integers = operator is torch.ops.aten.index.Tensor and not any(
            each is not None and each.dtype == torch.bool for each in args[1]
        )
        if WAITS_FOR_THE_DEVICE.intersection(operator.tags) and not by_integers:
            raise RuntimeError(f"{operator} is not permitted when a stream is capturing")
        call = partial(operator, *args, **kwargs or {})
        self.calls.append((call, result := call()))
        return result

    @torch.no_grad()
    def __call__(self):
        for call, held in self.calls:
            for old, new in zip(tree_leaves(held), tree_leaves(call()), strict=True):
                if torch.is_tensor(old) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


def batch(seed, feature_dim=5, items=3):
    inputs = make_inputs(feature_dim, seed)
    inputs = inputs._make(tensor.roll(seed, 0)[:items] for tensor in inputs)
    return PairBatch(inputs, torch.randint(WORDS, (int(inputs.targets.sum()),)))


def eager(method):
    return lambda model, *batches: method(model, word_loss, *batches, inner_lr=0.05, inner_steps=2)


def train(model, loss, episodes):
    """Two episodes a step, whose gradients add up. Gives the losses and the last weights."""
    optimizer, losses = torch.optim.AdamW(model.parameters(), 0.01, eps=1e-4), []
    for first in range(0, len(episodes), 2):
        optimizer.zero_grad()
        values = [loss(*episode) / 2 for episode in episodes[first : first + 2]]
        sum(values).backward()
        optimizer.step()
        losses += [value.detach() for value in values]
    return losses, model.state_dict()


@pytest.mark.parametrize(
    ("method", "name", "options"),
    [
        (maml_loss, "vlbert", {"neighbours": 2}),
        (maml_loss, "lxmert", {}),
        (fomaml_loss, "vlbert", {"feature_dim": 0}),
        (reptile_loss, "vlbert", {}),
    ],
)
def test_replays_train_as_eager_steps_do(method, name, options):
    sets, width = 1 if method is reptile_loss else 2, options.get("feature_dim", 5)
    episodes = [
        [batch(2 * number + part, width, items) for part in range(sets)]
        for number, items in enumerate([3, 3, 2, 3, 3, 2])
    ]
    plain, graphed = (make_model(name, dropout=0, **options).train() for _ in range(2))
    expected = train(plain, partial(eager(method), plain), episodes)
    found = train(graphed, ReplayedEpisodes(graphed, eager(method), Recording), episodes)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("name", ["vlbert", "lxmert"])
def test_padding_leaves_a_fresh_models_gradient_finite(name):
    """Its norms see constant vectors there, and their second derivatives are huge."""
    model = make_model(name, scrambled=False).float().train()
    ReplayedEpisodes(model, eager(maml_loss), Recording)(batch(0), batch(1)).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_capturing_does_not_change_the_dropout():
    model = make_model("vlbert", depth=1).train()
    replayed, episode = ReplayedEpisodes(model, eager(maml_loss), Recording), [batch(0), batch(1)]

    def loss(seed):
        torch.manual_seed(seed)
        return replayed(*episode).item()

    assert loss(0) == loss(0) == loss(0) != loss(1)


def test_a_capture_avoids_the_nodes_that_an_earlier_loss_keeps_alive():
    """On a GPU they belong to the default stream, which a capture may not touch."""
    model, nodes = torch.nn.Linear(2, 1), []

    def loss(held):
        nodes.append(get_gradient_edge(model.weight).node)
        return model(*held).sum()

    replayed = ReplayedLoss(model, loss, Recording)
    earlier = replayed([torch.ones(1, 2)])
    nodes.clear()
    replayed([torch.ones(3, 2)])
    assert nodes and set(nodes).isdisjoint(node for node, _ in earlier.grad_fn.next_functions)


def test_a_value_that_the_graph_froze_stops_the_run():
    model, scale = torch.nn.Linear(2, 1), [1.0]
    replayed = ReplayedLoss(model, lambda held: scale[0] * model(*held).sum(), Recording)
    replayed([torch.ones(2)])
    scale[0] = 2.0
    with pytest.raises(PrimError, match=r"other gradients .*cuda_graph=False"):
        replayed([torch.ones(2)])


def test_a_graph_that_recorded_nothing_stops_the_run():
    model = torch.nn.Linear(2, 1)
    replayed = ReplayedLoss(model, lambda held: model(*held).sum(), lambda work: lambda: None)
    with pytest.raises(PrimError, match="other gradients"):
        replayed([torch.ones(2)])


def test_work_that_cannot_be_captured_names_the_remedy():
    model = torch.nn.Linear(2, 1)
    replayed = ReplayedLoss(
        model, lambda held: model(*held).sum() * held[0].max().item(), Recording
    )
    with pytest.raises(PrimError, match=r"Cannot capture .*cuda_graph=False"):
        replayed([torch.ones(2)])
