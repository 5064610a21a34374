"""GLT's modules. They compute the objects that a span denotes from those of its two parts."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Scenes:
    """The objects of an image, with a row for each question, sentence or span."""

    objects: Tensor
    """[rows, objects, width]"""
    candidates: Tensor
    """[rows, objects, width]: the objects' term in the visual module's first layer."""
    present: Tensor
    """[rows, objects]: False at padding."""

    def take(self, rows: Tensor) -> Self:
        parts = self.objects, self.candidates, self.present
        return type(self)(*(part.index_select(0, rows) for part in parts))


class Reading(NamedTuple):
    """The projections of the spans' vectors that the modules use, with a row for each span."""

    shares: Tensor
    """[spans, 5]: the weights of left, right, intersection, union and the visual module."""
    span: Tensor
    """[spans, width]"""
    terms: Tensor
    """[spans, 3, width]: the visual module's first layer, as a slope for each part and a bias."""


class Grounding(nn.Module):
    """A span's denotation, from those of its parts: skip, intersection, union or visual."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.module_choice = nn.Linear(width, 4)
        self.skip_choice = nn.Linear(width, 2)
        self.visual = VisualModule(width)

    def read(self, vectors: Tensor, sizes: list[int]) -> list[Reading]:
        """Project the spans' vectors, and split the rows into groups of the given sizes."""
        skip, others = self.module_choice(vectors).softmax(1).split([1, 3], dim=1)
        shares = torch.cat([skip * self.skip_choice(vectors).softmax(1), others], dim=1)
        fields = shares, *self.visual.read(vectors)
        return list(map(Reading, *(field.split(sizes) for field in fields)))

    def forward(self, reading: Reading, left: Tensor, right: Tensor, scenes: Scenes) -> Tensor:
        visual = self.visual(reading, left, right, scenes)
        outputs = left, right, torch.minimum(left, right), torch.maximum(left, right), visual
        return weighted_sum(reading.shares, torch.stack(outputs, dim=1))


class VisualModule(nn.Module):
    """Scores each object (a candidate) against what the right part denotes (the referent).

    For speed, no [spans, objects, width] tensor is multiplied by a square matrix. The candidates'
    first layer is applied to each term of its input separately, and their second layer is moved
    to the other side of the dot product.
    """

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

    def read(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        span, first = self.span(vectors), self.candidate_hidden.weight
        inside, outside = F.linear(self.membership.weight, first).view(2, 2, -1).unbind(1)
        constant = F.linear(span, first, outside.sum(0))
        slopes = (inside - outside).expand(len(span), -1, -1)
        return span, torch.cat([slopes, constant[:, None]], dim=1)

    def forward(self, reading: Reading, left: Tensor, right: Tensor, scenes: Scenes) -> Tensor:
        referent = self.referent_hidden(reading.span + weighted_sum(right, scenes.objects))
        referent = self.referent_output(F.gelu(referent))
        memberships = torch.stack([right, left, torch.ones_like(left)], dim=2)
        hidden = F.gelu(scenes.candidates.baddbmm(memberships, reading.terms))
        second = self.candidate_output
        scores = dot_each(hidden, referent @ second.weight) + (referent @ second.bias)[:, None]
        return torch.sigmoid(scores) * scenes.present


def weighted_sum(weights: Tensor, vectors: Tensor) -> Tensor:
    """[rows, n] and [rows, n, width] give [rows, width]."""
    return (weights[:, :, None] * vectors).sum(1)


def dot_each(vectors: Tensor, query: Tensor) -> Tensor:
    """[rows, n, width] and [rows, width] give [rows, n]."""
    return (vectors * query[:, None]).sum(2)
