"""LXMERT (Tan and Bansal, 2019): a text stream and a vision stream, joined by cross layers."""

from typing import NamedTuple

from torch import Tensor, nn

from primtrain.data.pair_batches import PairInputs
from primtrain.data.vocabulary import PAD
from primtrain.models import ModelConfig
from primtrain.models.layers.bert import (
    Attention,
    Layer,
    Packing,
    WordHead,
    initialise,
    layer_norm,
    learnt_vector,
    select_targets,
)
from primtrain.models.layers.dropout import Dropout
from primtrain.models.layers.text_encoder import TextEncoder


class Stream(NamedTuple):
    vectors: Tensor
    packing: Packing

    def attend(self, module: nn.Module, context: "Stream") -> "Stream":
        return Stream(module(*self, *context), self.packing)


class Lxmert(nn.Module):
    """Without features there is no vision stream, and a cross layer is one more text layer."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.width
        self.words = nn.Embedding(config.vocabulary_size, width)
        self.positions = nn.Embedding(config.max_tokens, width)
        self.segment = learnt_vector(width)
        self.norm = layer_norm(width)
        self.dropout = Dropout(config.dropout)
        self.text_layers = _layers(config, config.depth)
        self.vision = VisionEncoder(config) if config.feature_dim else None
        self.cross_layers = nn.ModuleList(
            CrossLayer(config, is_last=number == config.cross_depth - 1)
            for number in range(config.cross_depth)
        )
        self.head = WordHead(width, config.vocabulary_size)
        self.apply(initialise)
        self.pretrained = TextEncoder(config) if config.text_encoder else None
        # The pretrained encoder's input has as many pieces as the words happen to need.
        self.max_fixed_tokens = 0 if config.text_encoder else config.max_tokens

    def forward(self, inputs: PairInputs) -> Tensor:
        """Logits, [targets, vocabulary]."""
        packing = Packing.where(inputs.tokens != PAD, inputs)
        embedded = self.words(inputs.tokens) + self.positions.weight[: inputs.tokens.shape[1]]
        if self.pretrained is not None:
            embedded = embedded + self.pretrained(inputs.tokens)
        text = Stream(self.dropout(self.norm(packing.pack(embedded) + self.segment)), packing)
        for layer in self.text_layers:
            text = text.attend(layer, text)
        vision = None if self.vision is None else self.vision(inputs)
        for layer in self.cross_layers:
            text, vision = layer(text, vision, inputs)
        logits: Tensor = self.head(text.vectors, self.words.weight)
        return logits


class VisionEncoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.features = nn.Linear(config.feature_dim, config.width)
        self.feature_norm = layer_norm(config.width)
        self.boxes = nn.Linear(4, config.width)
        self.box_norm = layer_norm(config.width)
        self.dropout = Dropout(config.dropout)
        self.layers = _layers(config, config.vision_depth)

    def forward(self, inputs: PairInputs) -> Stream:
        packing = Packing.of_lengths(inputs.region_counts, inputs.features.shape[1], inputs)
        dtype = self.features.weight.dtype
        # The outer casts undo autocast, which on a CPU would hand the norms bf16.
        content = self.features(packing.pack(inputs.features).to(dtype)).to(dtype)
        place = self.boxes(packing.pack(inputs.boxes).to(dtype)).to(dtype)
        embedded = (self.feature_norm(content) + self.box_norm(place)) / 2
        vision = Stream(self.dropout(embedded), packing)
        for layer in self.layers:
            vision = vision.attend(layer, vision)
        return vision


class CrossLayer(nn.Module):
    """Cross-attention both ways with one set of weights, then a transformer layer per stream.

    The head reads only the text's targets, so the last layer computes nothing else.
    """

    def __init__(self, config: ModelConfig, is_last: bool) -> None:
        super().__init__()
        size = (config.width, config.heads, config.dropout)
        self.is_last = is_last
        self.cross = Attention(*size) if config.feature_dim else None
        self.text = Layer(*size)
        self.vision = Layer(*size) if config.feature_dim and not is_last else None

    def forward(
        self, text: Stream, vision: Stream | None, inputs: PairInputs
    ) -> tuple[Stream, Stream | None]:
        next_vision = None
        if vision is not None and self.cross is not None:
            if self.vision is not None:
                crossed = vision.attend(self.cross, text)
                next_vision = crossed.attend(self.vision, crossed)
            text = text.attend(self.cross, vision)
        queries = Stream(*select_targets(*text, inputs)) if self.is_last else text
        return queries.attend(self.text, text), next_vision


def _layers(config: ModelConfig, depth: int) -> nn.ModuleList:
    return nn.ModuleList(Layer(config.width, config.heads, config.dropout) for _ in range(depth))
