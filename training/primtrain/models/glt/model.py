"""GLT, Grounded Latent Trees (Bogin et al., 2021): answers a question by parsing it softly.

This file encodes the objects, grounds single words and chooses the answer. text.py turns stored
words into sentences, chart.py builds their spans, and grounding.py finds what each span denotes.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from primtrain.models import ModelConfig
from primtrain.models.glt.chart import Chart, Spans
from primtrain.models.glt.grounding import Scenes, dot_each, weighted_sum
from primtrain.models.glt.text import Sentences, SentenceSplitter, WordEncoder
from primtrain.models.layers.bert import Attention, Packing, initialise, layer_norm


class GLT(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.width
        self.splitter = SentenceSplitter(config.vocabulary, config.max_tokens)
        self.words = WordEncoder(config.vocabulary_size, width, config.dropout, config.lstm_layers)
        self.objects = ObjectEncoder(config.feature_dim, width)
        self.word_query = nn.Linear(width, width)
        self.word_bias = nn.Parameter(torch.zeros(()))
        self.coreference = nn.Linear(width, 2)
        self.chart = Chart(width, config.max_tokens, config.dropout)
        self.answer_hidden = nn.Linear(2 * width, width)
        self.dropout = nn.Dropout(config.dropout)
        self.answer_output = nn.Linear(width, len(config.answers))
        self.apply(initialise)

    def forward(self, words: Tensor, features: Tensor, counts: Tensor, boxes: Tensor) -> Tensor:
        """Answer logits, [questions, answers]. No row depends on the others, or on padding."""
        present = torch.arange(features.shape[1], device=counts.device) < counts[:, None]
        scenes = self.chart.grounding.visual.prepare(
            self.objects(features, boxes, present), present
        )
        first, second = self.splitter(words)
        roots = self._parse(first, scenes)
        if len(rows := second.questions):
            last = self._parse(second, scenes.take(rows), antecedents=roots.denotations[rows])
            roots = Spans(
                roots.vectors.index_copy(0, rows, last.vectors),
                roots.denotations.index_copy(0, rows, last.denotations),
            )

        # A sum and not a mean, so that the answer can be a count.
        denoted = weighted_sum(roots.denotations, scenes.objects)
        hidden = torch.tanh(self.answer_hidden(torch.cat([denoted, roots.vectors], dim=1)))
        logits: Tensor = self.answer_output(self.dropout(hidden))
        return logits

    def parameter_groups(self, weight_decay: float) -> list[dict[str, Any]]:
        """AdamW's groups. Biases and norms do not decay, and the composing layers decay double."""
        composition = self.chart.composition
        doubled = {
            composition.left_score.weight,
            composition.right_score.weight,
            composition.left.weight,
            composition.right.weight,
            composition.feed_forward.weight,
            self.answer_hidden.weight,
        }
        by_factor: dict[int, list[nn.Parameter]] = {0: [], 1: [], 2: []}
        for parameter in self.parameters():
            by_factor[0 if parameter.ndim < 2 else 2 if parameter in doubled else 1].append(
                parameter
            )
        return [
            {"params": parameters, "weight_decay": factor * weight_decay}
            for factor, parameters in by_factor.items()
        ]

    def _parse(
        self, sentences: Sentences, scenes: Scenes, antecedents: Tensor | None = None
    ) -> Spans:
        """Parse to root spans. `antecedents` is what the sentence before each one denotes."""
        vectors = self.words(sentences)
        owners = torch.repeat_interleave(sentences.lengths)
        scores = dot_each(scenes.objects.index_select(0, owners), self.word_query(vectors))
        denotations = torch.sigmoid(scores / math.sqrt(vectors.shape[1]) + self.word_bias)
        denotations = denotations * scenes.present[owners]
        if antecedents is not None:
            meanings = torch.stack([denotations, antecedents.index_select(0, owners)], dim=1)
            denotations = weighted_sum(self.coreference(vectors).softmax(1), meanings)
        roots: Spans = self.chart(Spans(vectors, denotations), sentences.lengths, scenes)
        return roots


class ObjectEncoder(nn.Module):
    """Features and positions, then one transformer layer over the real objects of each image."""

    def __init__(self, feature_dim: int, width: int) -> None:
        super().__init__()
        self.feature = nn.Linear(feature_dim, width)
        self.position = nn.Linear(6, width)
        self.input_norm = layer_norm(width)
        self.attention = Attention(width, heads=1, dropout=0.0)
        self.hidden = nn.Linear(width, width)
        self.output = nn.Linear(width, width)
        self.output_norm = layer_norm(width)

    def forward(self, features: Tensor, boxes: Tensor, present: Tensor) -> Tensor:
        """[images, regions, width], with zeros at padding."""
        if not present.numel():  # No image has a region, so there is nothing to attend to.
            return self.output.weight.new_zeros(*present.shape, self.output.out_features)
        packing, dtype = Packing.where(present), self.feature.weight.dtype
        features, boxes = packing.pack(features).to(dtype), packing.pack(boxes).to(dtype)
        positions = torch.cat([boxes, boxes[:, 2:] - boxes[:, :2]], dim=1)
        objects = self.input_norm(self.feature(features) + self.position(positions))
        objects = self.attention(objects, packing, objects, packing)
        return packing.pad(self.output_norm(objects + self.output(F.gelu(self.hidden(objects)))))
