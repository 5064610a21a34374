import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from primtrain.data.pairs import PairInputs
from primtrain.data.vocabulary import PAD
from primtrain.models import ModelConfig, build_model

WIDTH, HEADS, WORDS = 12, 3, 20


def make_model(feature_dim=5, depth=3, scrambled=True):
    torch.manual_seed(0)
    config = ModelConfig(
        name="vlbert",
        vocabulary_size=WORDS,
        feature_dim=feature_dim,
        max_tokens=9,
        max_regions=10,
        width=WIDTH,
        depth=depth,
        heads=HEADS,
        dropout=0.1,
    )
    model = build_model(config).double().eval()
    # A fresh model ignores the image and barely mixes tokens, which would hide most faults.
    for parameter in model.parameters() if scrambled else ():
        nn.init.normal_(parameter, std=0.5)
    return model


def make_inputs(feature_dim=5):
    torch.manual_seed(1)
    texts = [torch.randint(1, WORDS, (length,)) for length in (4, 9, 6)]
    counts = torch.tensor([4, 1, 2]) * bool(feature_dim)
    return PairInputs(
        tokens=pad_sequence(texts, batch_first=True, padding_value=PAD),
        positions=torch.tensor([[1, 2], [7, 3], [4, 1]]),
        targets=torch.tensor([[True, False], [True, True], [False, True]]),
        features=torch.randn(3, int(counts.max()), feature_dim),
        region_counts=counts,
    )


def torch_layer(layer):
    """PyTorch's own post-norm layer, with the weights of ours."""
    attention, feed_forward = layer.attention, layer.feed_forward
    twin = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0.0, "gelu").double()
    for kind in ("weight", "bias"):
        joined = torch.cat([getattr(attention.query, kind), getattr(attention.key_value, kind)])
        getattr(twin.self_attn, f"in_proj_{kind}").data = joined.detach()
    twin.self_attn.out_proj, twin.norm1 = attention.output, attention.norm
    twin.linear1, twin.linear2 = feed_forward.expand, feed_forward.output
    twin.norm2 = feed_forward.norm
    return twin


def naive_logits(model, inputs):
    """An item at a time, with no padding, and every layer and logit at every position."""
    rows = []
    position, image = model.positions.weight, model.image
    for tokens, places, targets, features, count in zip(*inputs, strict=True):
        tokens = tokens[tokens != PAD]
        sequence = [
            model.words.weight[token] + position[place] + model.text_segment
            for place, token in enumerate(tokens)
        ]
        if image is not None:
            regions = image.projection(features[:count].double())
            sequence = [vector + image.text_norm(regions[0]) for vector in sequence]
            for region in regions:
                content = image.region_token + image.region_norm(region)
                sequence.append(content + position[len(tokens)] + image.segment)
            sequence.append(image.end_token + position[len(tokens) + 1] + image.segment)
        hidden = model.norm(torch.stack(sequence))
        for layer in model.layers:
            hidden = torch_layer(layer)(hidden)
        hidden = model.head.norm(F.gelu(model.head.transform(hidden)))
        rows += list((hidden @ model.words.weight.T + model.head.bias)[places[targets]])
    return torch.stack(rows)


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("feature_dim", [0, 5])
def test_logits_equal_those_of_a_naive_full_model(feature_dim, depth):
    model, inputs = make_model(feature_dim, depth), make_inputs(feature_dim)
    logits = model(inputs)
    assert logits.shape == (4, WORDS)
    torch.testing.assert_close(logits, naive_logits(model, inputs), rtol=0, atol=1e-10)


def test_neither_the_amount_nor_the_content_of_padding_matters():
    model, inputs = make_model(), make_inputs()
    short = PairInputs(*(tensor[2:] for tensor in inputs))
    features = short.features.clone()
    features[:, 2:] = math.nan
    tight = short._replace(tokens=short.tokens[:, :6], features=short.features[:, :2])
    for alone in (tight, short._replace(features=features)):
        torch.testing.assert_close(model(alone), model(inputs)[-1:], rtol=0, atol=1e-10)


@pytest.mark.parametrize("scrambled", [False, True])
def test_only_a_fresh_model_ignores_the_image(scrambled):
    model, inputs = make_model(scrambled=scrambled), make_inputs()
    other_image = inputs._replace(features=-inputs.features)
    assert torch.equal(model(inputs), model(other_image)) != scrambled


def test_gradients_match_finite_differences():
    model, inputs = make_model(depth=2), make_inputs()

    def logits(bias):
        return torch.func.functional_call(model, {"image.projection.bias": bias}, (inputs,))

    bias = model.image.projection.bias.detach().requires_grad_()
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        assert torch.autograd.gradcheck(logits, bias, fast_mode=True)
        assert torch.autograd.gradgradcheck(logits, bias, fast_mode=True)
