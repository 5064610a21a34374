"""Tiny float64 models, and inputs for them."""

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from primtrain.data.pair_batches import PairInputs
from primtrain.data.vocabulary import PAD
from primtrain.models import ModelConfig
from primtrain.models.presets import PRESETS

WIDTH, HEADS, WORDS = 12, 3, 20
MODELS = ("vlbert", "lxmert")


def make_model(name, feature_dim=5, depth=2, scrambled=True, dropout=0.1, **options):
    torch.manual_seed(0)
    config = ModelConfig(
        name=name,
        vocabulary_size=WORDS,
        feature_dim=feature_dim,
        max_tokens=9,
        max_regions=10,
        width=WIDTH,
        depth=depth,
        vision_depth=depth - 1,
        cross_depth=depth,
        heads=HEADS,
        dropout=dropout,
        **options,
    )
    model = PRESETS[config.name].model_class(config).double().eval()
    # A fresh model barely mixes tokens, and VL-BERT ignores the image, which would hide faults.
    for parameter in model.parameters() if scrambled else ():
        nn.init.normal_(parameter, std=0.5)
    return model


def make_inputs(feature_dim=5, seed=1):
    torch.manual_seed(seed)
    texts = [torch.randint(1, WORDS, (length,)) for length in (4, 9, 6)]
    counts = torch.tensor([4, 1, 2]) * bool(feature_dim)
    return PairInputs(
        tokens=pad_sequence(texts, batch_first=True, padding_value=PAD),
        positions=torch.tensor([[1, 2], [7, 3], [4, 1]]),
        targets=torch.tensor([[True, False], [True, True], [False, True]]),
        features=torch.randn(3, int(counts.max()), feature_dim),
        boxes=torch.rand(3, int(counts.max()), 4),
        region_counts=counts,
    )
