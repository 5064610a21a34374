import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from primtrain.data.vocabulary import MASK
from primtrain.models import ModelConfig
from primtrain.models.layers import fourier
from primtrain.models.presets import PRESETS
from primtrain.models.tan.moment_features import MomentFeatures
from training.models.naive_tan import naive_ms_tan, naive_tan


def make(name, **shape):
    torch.manual_seed(0)
    sizes = {"vocabulary_size": 9, "feature_dim": 3, "width": 6, "word_dim": 4, "dropout": 0.2}
    config = ModelConfig(name=name, lstm_layers=2, **sizes | shape)
    model = PRESETS[config.name].model_class(config).double().eval()
    # A fresh 2D-TAN's output barely depends on its input, so any two versions would agree.
    for key, parameter in model.named_parameters():
        nn.init.normal_(parameter, std=2 if "convolution.weight" in key else 0.5)
    return model, config


def make_items(*counts):
    return [(torch.randint(1, 9, (2 + n % 3,)), torch.randn(n, 3).double()) for n in counts]


def answer(model, items):
    """For each item and scale, {(start, end): logit} in clips."""
    words, features = (pad_sequence(each, batch_first=True) for each in zip(*items, strict=True))
    maps = model(words, features, torch.tensor([len(rows) for _, rows in items]))
    return [
        [
            dict(zip(map(tuple, spans[n][valid[n]].tolist()), logits[n][valid[n]], strict=True))
            for logits, spans, valid in maps
        ]
        for n in range(len(items))
    ]


def assert_same_logits_and_gradients(model, found, expected):
    assert [cells.keys() for cells in found] == [cells.keys() for cells in expected]
    found, expected = (
        torch.stack([cells[span] for cells in maps for span in sorted(cells)])
        for maps in (found, expected)
    )
    assert expected.std() > 0.01
    assert_close(found, expected, rtol=1e-6, atol=1e-6)
    weights = [p for name, p in model.named_parameters() if "word_vectors" not in name]
    gradients = (torch.autograd.grad(each.sin().sum(), weights) for each in (found, expected))
    assert_close(*gradients, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("moment_features", ["pool", "conv"])
@pytest.mark.parametrize(
    "shape",
    [
        {"clips": 8, "anchors": 8, "depth": 3, "kernel": 3},
        {"clips": 16, "anchors": 4, "depth": 2, "kernel": 5},
        {"clips": 8, "anchors": 4, "depth": 4, "kernel": 3},
        {"clips": 16, "anchors": 2, "depth": 1, "kernel": 3},
    ],
)
def test_2d_tan_equals_the_naive_version(shape, moment_features):
    model, config = make("2d-tan", moment_features=moment_features, **shape)
    items = make_items(1, 7, 300)
    expected = [
        {
            (start * len(item[1]), end * len(item[1])): logit
            for (start, end), logit in naive_tan(model, config, *item).items()
        }
        for item in items
    ]
    assert_same_logits_and_gradients(model, [only for (only,) in answer(model, items)], expected)


@pytest.mark.parametrize("size", [(1, 1), (5, 16), (37, 4)])
@pytest.mark.parametrize("most_values", [1, 2**25])
def test_the_fourier_convolution_is_conv2d_whole_or_in_parts(monkeypatch, size, most_values):
    monkeypatch.setattr(fourier, "_MOST_SPECTRUM_VALUES", most_values)
    shapes = (2, 3, *size), (4, 3, 17, 17), (4,)
    inputs = [torch.randn(shape, dtype=torch.double, requires_grad=True) for shape in shapes]
    outputs = fourier.fourier_convolution(*inputs), torch.conv2d(*inputs, padding=8)
    assert_close(*outputs)
    assert_close(*(torch.autograd.grad(output.sin().sum(), inputs) for output in outputs))


@pytest.mark.parametrize(
    "shape", [{"depth": 1, "kernel": 5}, {"depth": 2, "kernel": 3}, {"depth": 2, "kernel": 9}]
)
def test_ms_2d_tan_equals_the_naive_version_in_any_batch(shape):
    model, config = make("ms-2d-tan", clips=16, anchors=4, **shape)
    for items in (make_items(1, 7, 16, 21), make_items(5, 3)):
        found = [cells for maps in answer(model, items) for cells in maps]
        expected = [cells for item in items for cells in naive_ms_tan(model, config, *item)]
        assert_same_logits_and_gradients(model, found, expected)


def test_the_balanced_2d_tan_is_the_published_one_with_larger_weights():
    published, _ = make("2d-tan")
    balanced, _ = make("2d-tan", initialisation="balanced")
    published.load_state_dict(balanced.state_dict())
    for layer, gain in zip(published.layers, (9 * 6**0.5, 9), strict=True):
        for parameter in layer.parameters():
            parameter.data *= gain
    words, features = torch.tensor([[4, 5]]), torch.randn(1, 9, 3).double()
    outputs = (model(words, features, torch.tensor([9])) for model in (published, balanced))
    assert_close(*outputs, rtol=1e-5, atol=1e-4)


def test_the_published_maps_have_their_published_numbers_of_cells():
    assert len(set(MomentFeatures(1, 64, 16).spans(64))) == 1104
    model, _ = make("ms-2d-tan", clips=64, anchors=16)
    (maps,) = answer(model, make_items(64))
    assert list(map(len, maps)) == [904, 392, 136]
    assert len(set().union(*maps)) == 1104


def test_the_paper_profile_has_the_published_228_million_gated_weights():
    values = PRESETS["ms-2d-tan"].values("paper")
    with torch.device("meta"):
        model = PRESETS["ms-2d-tan"].build(
            ModelConfig(name="ms-2d-tan", vocabulary_size=9, feature_dim=1024, **values)
        )
    gated = sum(p.numel() for name, p in model.named_parameters() if ".layers." in name)
    assert round(gated / 1e6) == 228


@pytest.mark.parametrize("name", ["2d-tan", "ms-2d-tan"])
def test_a_masked_word_is_the_zero_vector_and_stays_so(name):
    sizes = {"vocabulary_size": 9, "feature_dim": 3, "width": 6, "dropout": 0}
    model = PRESETS[name].build(ModelConfig(name=name, **sizes))
    maps = model(torch.tensor([[MASK, 5]]), torch.randn(1, 4, 3), torch.tensor([4]))
    maps[0].logits.sum().backward()
    vectors = model.word_vectors.weight
    assert not vectors[MASK].any() and not vectors.grad[MASK].any()
    assert vectors.grad[5].any()
