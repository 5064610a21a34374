"""GLT's chart: a vector for every span of a sentence, and the objects that the span denotes.

One tensor holds the spans of one length from all the sentences, ordered by sentence and then by
start. Nothing is computed for padding words.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from primtrain.models.glt.grounding import Grounding, Scenes, weighted_sum
from primtrain.models.layers.bert import layer_norm


class Spans(NamedTuple):
    vectors: Tensor
    """[spans, width]"""
    denotations: Tensor
    """[spans, objects]: the degree to which the span refers to each object; 0 for padding."""


class Layout(NamedTuple):
    """Row indices for the spans of two or more words. Each list has an entry for each length."""

    firsts: list[Tensor]
    """A span joins two neighbouring spans that are a word shorter. This is the first one's row."""
    sentences: list[Tensor]
    """The sentence that each span belongs to."""
    roots: Tensor
    """The row of each whole sentence, when the words and the spans of all lengths are stacked."""

    @classmethod
    def of(cls, lengths: Tensor) -> Self:
        """Computed on the CPU, so that a GPU synchronises once and not for every length."""
        device, lengths = lengths.device, lengths.cpu()
        firsts, sentences = [], [torch.repeat_interleave(lengths)]
        for _ in range(1, int(lengths.max())):
            firsts.append((sentences[-1][:-1] == sentences[-1][1:]).nonzero().squeeze(1))
            sentences.append(sentences[-1][firsts[-1]])
        every = torch.cat(sentences)
        # A sentence's last span is its longest.
        roots = lengths.scatter_reduce(
            0, every, torch.arange(len(every)), "amax", include_self=False
        )
        return cls(
            [rows.to(device, non_blocking=True) for rows in firsts],
            [rows.to(device, non_blocking=True) for rows in sentences[1:]],
            roots.to(device, non_blocking=True),
        )


class Parts(NamedTuple):
    """A value for the left and the right part of each split of each span: [spans, splits, ...]."""

    left: Tensor
    right: Tensor

    def of_longer(self, shorter: "Parts | None", firsts: Tensor) -> "Parts":
        """The values for the parts of the spans that are one word longer.

        `self` has a value for each span of this length, and `shorter` has those of their parts.
        A longer span joins two neighbours. Its left parts are the first neighbour and that one's
        left parts. Its right parts are the second neighbour and that one's right parts.
        """
        left, right = self.left[:, None], self.right[:, None]
        if shorter:
            left, right = torch.cat([shorter.left, left], 1), torch.cat([right, shorter.right], 1)
        return Parts(left.index_select(0, firsts), right.index_select(0, firsts + 1))


class Chart(nn.Module):
    """Builds spans from short to long, as CKY does, with a soft choice among each span's splits."""

    def __init__(self, width: int, max_words: int, dropout: float) -> None:
        super().__init__()
        self.composition = Composition(width, max_words, dropout)
        self.grounding = Grounding(width)

    def forward(self, words: Spans, lengths: Tensor, scenes: Scenes) -> Spans:
        """The root span of each sentence. `lengths` and `scenes` have a row per sentence."""
        layout = Layout.of(lengths)
        if not layout.firsts:
            return words
        # Vectors do not depend on denotations, so all lengths are projected at once.
        vectors, splits = self.composition(words.vectors, layout.firsts)
        spans = torch.cat(vectors)
        readings = self.grounding.read(spans, [len(rows) for rows in vectors])

        denotations, parts = [words.denotations], None
        for firsts, sentences, weights, reading in zip(
            layout.firsts, layout.sentences, splits, readings, strict=True
        ):
            parts = Parts(denotations[-1], denotations[-1]).of_longer(parts, firsts)
            left, right = (weighted_sum(weights, part) for part in parts)
            denotations.append(self.grounding(reading, left, right, scenes.take(sentences)))
        fields = torch.cat([words.vectors, spans]), torch.cat(denotations)
        return Spans(*(field.index_select(0, layout.roots) for field in fields))


class Composition(nn.Module):
    """A span's vector, from those of its parts."""

    def __init__(self, width: int, max_words: int, dropout: float) -> None:
        super().__init__()
        self.left_score = nn.Linear(width, 1)
        self.right_score = nn.Linear(width, 1)
        self.left = nn.Linear(width, width)
        self.right = nn.Linear(width, width)
        self.feed_forward = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)
        self.split_score = nn.Linear(width, 1)
        # Only these weights differ by length. Entry i is for spans of i + 2 words.
        self.split_norms = nn.ModuleList(layer_norm(width) for _ in range(max_words - 1))
        self.span_norms = nn.ModuleList(layer_norm(width) for _ in range(max_words - 1))

    def forward(self, words: Tensor, firsts: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """For each length from two: the spans' vectors, and the probabilities of their splits."""
        vectors, splits = [words], []
        project = self._projection()
        parts: Sequence[Parts | None] = [None] * 3
        for rows, split_norm, span_norm in zip(
            firsts, self.split_norms, self.span_norms, strict=False
        ):
            parts = scores, *projections = [
                own.of_longer(shorter, rows)
                for own, shorter in zip(project(vectors[-1]), parts, strict=True)
            ]
            left_share = torch.sigmoid(scores.left - scores.right)
            mixed, fed_forward = (right.lerp(left, left_share) for left, right in projections)
            by_split = split_norm(mixed + self.dropout(F.gelu(fed_forward)))
            splits.append(self.split_score(by_split).squeeze(2).softmax(1))
            vectors.append(span_norm(weighted_sum(splits[-1], by_split)))
        return vectors[1:], splits

    def _projection(self) -> Callable[[Tensor], list[Parts]]:
        """Fuse the linear maps of a part, so that they run once for each span and not each split.

        The feed-forward layer can be applied before the two parts are mixed, because their shares
        add up to 1.
        """
        layers = self.left_score, self.right_score, self.left, self.right
        weights: list[Tensor] = [layer.weight for layer in layers]
        biases: list[Tensor] = [layer.bias for layer in layers]
        for side in (self.left, self.right):
            weights.append(self.feed_forward.weight @ side.weight)
            biases.append(self.feed_forward(side.bias))
        weight, bias, sizes = torch.cat(weights), torch.cat(biases), list(map(len, biases))

        def project(vectors: Tensor) -> list[Parts]:
            maps = F.linear(vectors, weight, bias).split(sizes, dim=1)
            return list(map(Parts, maps[::2], maps[1::2]))

        return project
