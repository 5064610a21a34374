"""VL-BERT (Su et al., 2020) as MetaVL's baseline has it: one stream, and no box geometry."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from primtrain.data.pair_batches import PairInputs
from primtrain.data.vocabulary import PAD
from primtrain.models import ModelConfig
from primtrain.models.layers.bert import (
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


class VLBert(nn.Module):
    """Reads [CLS] text [SEP] regions [END]; without features, the text alone."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.width
        self.words = nn.Embedding(config.vocabulary_size, width)
        # After T text tokens, every region has position T and [END] has T + 1.
        self.positions = nn.Embedding(config.max_tokens + 2, width)
        self.text_segment = learnt_vector(width)
        self.image = ImageEmbedding(config.feature_dim, width) if config.feature_dim else None
        self.norm = layer_norm(width)
        self.dropout = Dropout(config.dropout)
        self.layers = nn.ModuleList(
            Layer(width, config.heads, config.dropout) for _ in range(config.depth)
        )
        self.head = WordHead(width, config.vocabulary_size)
        self.shortcut = Shortcut(config) if config.neighbours else None
        self.apply(initialise)
        self.pretrained = TextEncoder(config) if config.text_encoder else None
        # The pretrained encoder's input has as many pieces as the words happen to need.
        self.max_fixed_tokens = 0 if config.text_encoder else config.max_tokens

    def forward(self, inputs: PairInputs) -> Tensor:
        """Logits, [targets, vocabulary]."""
        embedded, present = self._embed(inputs)
        packing = Packing.where(present, inputs)
        hidden = self.dropout(self.norm(packing.pack(embedded)))
        packing = packing.without_gaps()  # There was one between an item's text and its regions.

        *early_layers, last_layer = self.layers
        for layer in early_layers:
            hidden = layer(hidden, packing, hidden, packing)
        # The head reads only the targets, so the last layer computes nothing else.
        hidden = last_layer(*select_targets(hidden, packing, inputs), hidden, packing)
        logits: Tensor = self.head(hidden, self.words.weight)
        return logits

    def _embed(self, inputs: PairInputs) -> tuple[Tensor, Tensor]:
        """The padded sequence, [items, length, width], and where it is not padding."""
        is_text = inputs.tokens != PAD
        words = self.words(inputs.tokens)
        text = words + self.positions.weight[: is_text.shape[1]]
        text = text + self.text_segment
        if self.pretrained is not None:
            text = text + self.pretrained(inputs.tokens)
        if self.shortcut is not None:
            text = text + self.shortcut(words, inputs)
        if self.image is None:
            return text, is_text

        packing = Packing.of_lengths(inputs.region_counts, inputs.features.shape[1], inputs)
        whole_image, regions, end = self.image(inputs.features, packing)
        after_text = is_text.sum(1, keepdim=True)
        parts = [
            text + whole_image,
            regions + self.positions(after_text),
            end + self.positions(after_text + 1),
        ]
        is_end = is_text.new_ones(len(is_text), 1)
        return torch.cat(parts, dim=1), torch.cat([is_text, packing.present, is_end], dim=1)


class ImageEmbedding(nn.Module):
    def __init__(self, feature_dim: int, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(feature_dim, width)
        self.text_norm = layer_norm(width)
        self.region_norm = layer_norm(width)
        self.region_token = learnt_vector(width)
        self.end_token = learnt_vector(width)
        self.segment = learnt_vector(width)
        # As published: the model ignores the image at first, until these gains grow.
        nn.init.zeros_(self.text_norm.weight)
        nn.init.zeros_(self.region_norm.weight)

    def forward(self, features: Tensor, packing: Packing) -> tuple[Tensor, Tensor, Tensor]:
        """What the image adds to each text token, the regions' tokens, and [END]."""
        dtype = self.projection.weight.dtype
        # The second cast undoes autocast, which on a CPU would hand the norms bf16.
        projected = self.projection(packing.pack(features).to(dtype)).to(dtype)
        whole_image = self.text_norm(packing.pad(projected)[:, :1])
        regions = self.region_norm(projected) + self.region_token + self.segment
        return whole_image, packing.pad(regions), self.end_token + self.segment


class Shortcut(nn.Module):
    """Shows each hidden word its neighbours and the whole image. This is not in the paper.

    Attention would find them too, but only after many more epochs.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.reach = config.neighbours
        self.words = nn.Linear((2 * self.reach + 1) * config.width, config.width)
        self.image = nn.Linear(config.feature_dim, config.width) if config.feature_dim else None

    def forward(self, words: Tensor, inputs: PairInputs) -> Tensor:
        """What to add to `words`, [items, tokens, width]. It is zero except at the targets."""
        slots = Packing.where(inputs.targets, inputs).slots
        items, roles = slots // 2, slots % 2
        places = inputs.positions[items, roles]
        # Beyond the text is padding, whatever the length of the batch's longest.
        tokens = F.pad(words * (inputs.tokens != PAD)[..., None], (0, 0, self.reach, self.reach))
        window = places[:, None] + torch.arange(2 * self.reach + 1, device=places.device)
        added = self.words(tokens[items[:, None], window].flatten(1))
        if self.image is not None:
            added = added + self.image(F.normalize(inputs.features[items, 0].to(words.dtype)))
        added = added * inputs.targets[items, roles, None]
        return torch.zeros_like(words).index_put((items, places), added.to(words.dtype))
