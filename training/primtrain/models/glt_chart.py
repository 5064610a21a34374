"""GLT's chart: a vector for every span of a sentence, and the objects that the span denotes.

All the spans of one length, from all the sentences, are the rows of one tensor: sentence after
sentence, by rising start. Nothing is computed for padding words.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from primtrain.models.bert import layer_norm


class Spans(NamedTuple):
    vectors: Tensor
    """[spans, width]"""
    denotations: Tensor
    """[spans, objects]: how far each object belongs to the span's meaning; 0 for padding."""


@dataclass(frozen=True)
class Scenes:
    """The objects of an image, for each of some questions, sentences or spans."""

    objects: Tensor
    """[rows, objects, width]"""
    candidates: Tensor
    """[rows, objects, width]: the objects' term in the visual module's first layer."""
    present: Tensor
    """[rows, objects]: False at padding."""

    def take(self, rows: Tensor) -> Self:
        parts = self.objects, self.candidates, self.present
        return type(self)(*(part.index_select(0, rows) for part in parts))


class Chart(nn.Module):
    """Builds spans by rising length, as CKY does, with a soft choice among each span's splits."""

    def __init__(self, width: int, max_words: int, dropout: float) -> None:
        super().__init__()
        self.composition = Composition(width, max_words, dropout)
        self.grounding = Grounding(width)

    def forward(self, words: Spans, lengths: Tensor, scenes: Scenes) -> Spans:
        """The root span of each sentence. `lengths` and `scenes` have a row per sentence."""
        spans = words
        sentences = torch.repeat_interleave(lengths)
        # [spans, splits, ...]: the two parts of each split. A word has no splits.
        lefts, rights = (part[:, :0] for part in self._as_parts(words))
        roots, root_sentences = [], []
        longest = int(lengths.max())
        for length in range(1, longest + 1):
            is_root = lengths[sentences] == length
            roots.append(Spans(spans.vectors[is_root], spans.denotations[is_root]))
            root_sentences.append(sentences[is_root])
            if length == longest:
                break
            # Two neighbours in a sentence overlap in all but a word, and make a span one longer.
            # Its left parts are the first and that one's own; its right parts, the second's.
            firsts = (sentences[:-1] == sentences[1:]).nonzero().squeeze(1)
            as_left, as_right = self._as_parts(spans)
            lefts = torch.cat([lefts, as_left], dim=1).index_select(0, firsts)
            rights = torch.cat([as_right, rights], dim=1).index_select(0, firsts + 1)
            sentences = sentences[firsts]
            spans = self._join(lefts, rights, scenes.take(sentences))

        order = torch.cat(root_sentences).argsort()
        return Spans(*(torch.cat(field)[order] for field in zip(*roots, strict=True)))

    def _as_parts(self, spans: Spans) -> tuple[Tensor, Tensor]:
        """All that a longer span needs of these, as its left and as its right part."""
        left, right = self.composition.project(spans.vectors)
        return (
            torch.cat([left, spans.denotations], dim=1)[:, None],
            torch.cat([right, spans.denotations], dim=1)[:, None],
        )

    def _join(self, lefts: Tensor, rights: Tensor, scenes: Scenes) -> Spans:
        objects = scenes.present.shape[1]
        sizes = [lefts.shape[2] - objects, objects]
        left_projections, left_denotations = lefts.split(sizes, dim=2)
        right_projections, right_denotations = rights.split(sizes, dim=2)
        vectors, splits = self.composition(left_projections, right_projections)
        left, right = (
            weighted_sum(splits, left_denotations),
            weighted_sum(splits, right_denotations),
        )
        return Spans(vectors, self.grounding(vectors, left, right, scenes))


class Composition(nn.Module):
    """A span's vector, from those of its parts."""

    def __init__(self, width: int, max_words: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        self.left_score = nn.Linear(width, 1)
        self.right_score = nn.Linear(width, 1)
        self.left = nn.Linear(width, width)
        self.right = nn.Linear(width, width)
        self.feed_forward = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)
        self.split_score = nn.Linear(width, 1)
        # The only weights that lengths do not share. Entry i is for spans of i + 2 words.
        self.split_norms = nn.ModuleList(layer_norm(width) for _ in range(max_words - 1))
        self.span_norms = nn.ModuleList(layer_norm(width) for _ in range(max_words - 1))

    def project(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Every linear map of a part, as a left and as a right one: once a span, not per split.

        The two parts' shares add up to 1, so the feed-forward layer commutes with their mixing.
        """
        left, right = self.left(vectors), self.right(vectors)
        return (
            torch.cat([self.left_score(vectors), left, self.feed_forward(left)], dim=1),
            torch.cat([self.right_score(vectors), right, self.feed_forward(right)], dim=1),
        )

    def forward(self, lefts: Tensor, rights: Tensor) -> tuple[Tensor, Tensor]:
        """From projected parts, [spans, splits, ...]: the vectors and each split's probability."""
        left_score, left = lefts.split([1, 2 * self.width], dim=2)
        right_score, right = rights.split([1, 2 * self.width], dim=2)
        left_share = torch.sigmoid(left_score - right_score)
        mixed, fed_forward = torch.lerp(right, left, left_share).chunk(2, dim=2)

        norm = lefts.shape[1] - 1
        by_split = self.split_norms[norm](mixed + self.dropout(F.gelu(fed_forward)))
        splits = self.split_score(by_split).squeeze(2).softmax(1)
        return self.span_norms[norm](weighted_sum(splits, by_split)), splits


class Grounding(nn.Module):
    """A span's denotation, from those of its parts: skip, intersection, union or visual."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.module_choice = nn.Linear(width, 4)
        self.skip_choice = nn.Linear(width, 2)
        self.visual = VisualModule(width)

    def forward(self, vectors: Tensor, left: Tensor, right: Tensor, scenes: Scenes) -> Tensor:
        outputs = [
            weighted_sum(self.skip_choice(vectors).softmax(1), torch.stack([left, right], dim=1)),
            torch.minimum(left, right),
            torch.maximum(left, right),
            self.visual(vectors, left, right, scenes),
        ]
        return weighted_sum(self.module_choice(vectors).softmax(1), torch.stack(outputs, dim=1))


class VisualModule(nn.Module):
    """Scores each object, the candidate, against what the right part denotes, the referent."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.span = nn.Linear(width, width)
        # Vectors for being in the right part's denotation, out of it, in the left's, out of it.
        self.membership = nn.Embedding(4, width)
        self.candidate_hidden = nn.Linear(width, width)
        self.candidate_output = nn.Linear(width, width)
        self.referent_hidden = nn.Linear(width, width)
        self.referent_output = nn.Linear(width, width)

    def prepare(self, objects: Tensor, present: Tensor) -> Scenes:
        """Do once per image the work that does not depend on the span."""
        return Scenes(objects, self.candidate_hidden(objects), present)

    def forward(self, vectors: Tensor, left: Tensor, right: Tensor, scenes: Scenes) -> Tensor:
        span = self.span(vectors)
        referent = self.referent_hidden(span + weighted_sum(right, scenes.objects))
        referent = self.referent_output(F.gelu(referent))

        # No square matrix meets a [spans, objects, width] tensor: the candidates' first layer is
        # distributed over its sum, and their second is moved across the dot product.
        first, second = self.candidate_hidden, self.candidate_output
        memberships = torch.stack([right, 1 - right, left, 1 - left], dim=2)
        hidden = F.gelu(
            scenes.candidates
            + F.linear(span, first.weight)[:, None]
            + memberships @ F.linear(self.membership.weight, first.weight)
        )
        scores = dot_each(hidden, referent @ second.weight) + (referent @ second.bias)[:, None]
        return torch.sigmoid(scores) * scenes.present


def weighted_sum(weights: Tensor, vectors: Tensor) -> Tensor:
    """[rows, n] and [rows, n, width] give [rows, width]."""
    return (weights[:, :, None] * vectors).sum(1)


def dot_each(vectors: Tensor, query: Tensor) -> Tensor:
    """[rows, n, width] and [rows, width] give [rows, n]."""
    return (vectors * query[:, None]).sum(2)
