"""Each model against a naive one: an item at a time, no padding, and everything computed."""

import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from primtrain.data.pair_batches import PairInputs
from primtrain.data.vocabulary import PAD
from primtrain.models.layers.dropout import Dropout
from training.models.networks import HEADS, MODELS, WIDTH, WORDS, make_inputs, make_model


def torch_attention(attention):
    """PyTorch's own attention, with the weights of ours."""
    twin = nn.MultiheadAttention(WIDTH, HEADS).double()
    for kind in ("weight", "bias"):
        joined = torch.cat([getattr(attention.query, kind), getattr(attention.key_value, kind)])
        getattr(twin, f"in_proj_{kind}").data = joined.detach()
    twin.out_proj = attention.output
    return twin


def through(layers, hidden):
    """Apply PyTorch's own post-norm layers, with the weights of ours."""
    for layer in layers:
        twin = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0.0, "gelu").double()
        twin.self_attn, twin.norm1 = torch_attention(layer.attention), layer.attention.norm
        twin.linear1, twin.linear2 = layer.feed_forward.expand, layer.feed_forward.output
        twin.norm2 = layer.feed_forward.norm
        hidden = twin(hidden)
    return hidden


def naive_vlbert(model, tokens, features, boxes):
    position, image = model.positions.weight, model.image
    sequence = [
        model.words.weight[token] + position[place] + model.text_segment
        for place, token in enumerate(tokens)
    ]
    if image is not None:
        regions = image.projection(features)
        sequence = [vector + image.text_norm(regions[0]) for vector in sequence]
        for region in regions:
            content = image.region_token + image.region_norm(region)
            sequence.append(content + position[len(tokens)] + image.segment)
        sequence.append(image.end_token + position[len(tokens) + 1] + image.segment)
    return through(model.layers, model.norm(torch.stack(sequence)))


def naive_lxmert(model, tokens, features, boxes):
    embedded = model.words.weight[tokens] + model.positions.weight[: len(tokens)] + model.segment
    text, encoder = through(model.text_layers, model.norm(embedded)), model.vision
    if encoder is None:
        return through([layer.text for layer in model.cross_layers], text)
    content = encoder.feature_norm(encoder.features(features))
    vision = through(encoder.layers, (content + encoder.box_norm(encoder.boxes(boxes))) / 2)
    for layer in model.cross_layers:
        cross = torch_attention(layer.cross)
        text, vision = (
            layer.cross.norm(own + cross(own, other, other)[0])
            for own, other in [(text, vision), (vision, text)]
        )
        text = through([layer.text], text)
        vision = through([layer.vision] if layer.vision else [], vision)
    return text


def naive_logits(name, model, inputs):
    encode, rows = {"vlbert": naive_vlbert, "lxmert": naive_lxmert}[name], []
    for tokens, places, targets, features, boxes, count in zip(*inputs, strict=True):
        regions = (features[:count].double(), boxes[:count].double())
        hidden = encode(model, tokens[tokens != PAD], *regions)
        hidden = model.head.norm(F.gelu(model.head.transform(hidden)))
        rows += list((hidden @ model.words.weight.T + model.head.bias)[places[targets]])
    return torch.stack(rows)


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("feature_dim", [0, 5])
@pytest.mark.parametrize("name", MODELS)
def test_logits_equal_those_of_a_naive_full_model(name, feature_dim, depth):
    model, inputs = make_model(name, feature_dim, depth, dropout=0), make_inputs(feature_dim)
    expected = naive_logits(name, model, inputs)
    assert expected.shape == (4, WORDS)
    # Attention takes another path in training.
    for training in (False, True):
        torch.testing.assert_close(model.train(training)(inputs), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("feature_dim", [0, 5])
def test_the_shortcut_adds_each_targets_window_and_image_and_nothing_elsewhere(feature_dim):
    model, inputs = make_model("vlbert", feature_dim, neighbours=2), make_inputs(feature_dim)
    shortcut, words = model.shortcut, model.words(inputs.tokens)
    expected = torch.zeros_like(words)
    for item, role in inputs.targets.nonzero().tolist():
        place, text = inputs.positions[item, role], words[item, inputs.tokens[item] != PAD]
        window = [
            text[n] if 0 <= n < len(text) else torch.zeros(WIDTH)
            for n in range(place - 2, place + 3)
        ]
        expected[item, place] = shortcut.words(torch.cat(window))
        if feature_dim:
            whole = inputs.features[item, 0].double()
            expected[item, place] += shortcut.image(whole / whole.norm())
    torch.testing.assert_close(shortcut(words, inputs), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("name", MODELS)
def test_neither_the_amount_nor_the_content_of_padding_matters(name):
    model, inputs = make_model(name), make_inputs()
    short = PairInputs(*(tensor[2:] for tensor in inputs))
    features, boxes = short.features.clone(), short.boxes.clone()
    features[:, 2:] = boxes[:, 2:] = math.nan
    tight = short._replace(tokens=short.tokens[:, :6], features=features[:, :2], boxes=boxes[:, :2])
    for alone in (tight, short._replace(features=features, boxes=boxes)):
        torch.testing.assert_close(model(alone), model(inputs)[-1:], rtol=0, atol=1e-10)


@pytest.mark.parametrize("feature_dim", [0, 5])
@pytest.mark.parametrize("name", MODELS)
def test_every_weight_bears_on_the_output(name, feature_dim):
    model = make_model(name, feature_dim)
    model(make_inputs(feature_dim)).square().sum().backward()
    assert [name for name, p in model.named_parameters() if p.grad is None] == []


@pytest.mark.parametrize("scrambled", [False, True])
def test_only_a_fresh_vlbert_ignores_the_image(scrambled):
    model, inputs = make_model("vlbert", scrambled=scrambled), make_inputs()
    other_image = inputs._replace(features=-inputs.features)
    assert torch.equal(model(inputs), model(other_image)) != scrambled


@pytest.mark.parametrize("rate", [0.1, 0.75])
def test_dropout_drops_independently_at_its_rate_and_keeps_the_mean(rate):
    ones, dropout = torch.ones(100_001, 3), Dropout(rate)
    output = dropout(ones)
    assert output.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-4)
    # Four decisions share a draw.
    dropped = (output.flatten()[:-3].view(-1, 4) == 0).double()
    assert dropped.mean(0).tolist() == pytest.approx([rate] * 4, abs=0.005)
    torch.testing.assert_close(dropped.T.corrcoef(), torch.eye(4).double(), rtol=0, atol=0.015)
    assert not torch.equal(output, dropout(ones))
    assert dropout.eval()(ones) is ones
