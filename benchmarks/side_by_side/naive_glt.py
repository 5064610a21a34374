"""GLT on our weights, as its equations read: padded batches, and loops over starts and splits.

Each length's splits are stacked and computed together, so it is far quicker than a span at a time.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from primtrain.models.glt.text import Sentences
from primtrain.models.layers.bert import Packing


def glt(model: Any, words: Tensor, features: Tensor, counts: Tensor, boxes: Tensor) -> Tensor:
    present = torch.arange(features.shape[1], device=counts.device) < counts[:, None]
    objects = model.objects(features, boxes, present)
    first, second = model.splitter(words)
    vectors, denotations = _parse(model, first, objects, present, None)
    if len(rows := second.questions):
        last = _parse(model, second, objects[rows], present[rows], denotations[rows])
        vectors = vectors.index_copy(0, rows, last[0])
        denotations = denotations.index_copy(0, rows, last[1])
    denoted = (denotations[:, None] @ objects).squeeze(1)
    return model.answer_output(model.answer_hidden(torch.cat([denoted, vectors], 1)).tanh())


def _parse(
    model: Any, sentences: Sentences, objects: Tensor, present: Tensor, antecedents: Tensor | None
) -> tuple[Tensor, Tensor]:
    longest = int(sentences.lengths.max())
    vectors = Packing.of_lengths(sentences.lengths, longest).pad(model.words(sentences))
    scores = model.word_query(vectors) @ objects.mT / math.sqrt(vectors.shape[2])
    denotations = (scores + model.word_bias).sigmoid() * present[:, None]
    if antecedents is not None:
        own, earlier = model.coreference(vectors).softmax(2).split(1, 2)
        denotations = own * denotations + earlier * antecedents[:, None]

    # By length, and then by start.
    h, d = {1: vectors.unbind(1)}, {1: denotations.unbind(1)}
    for length in range(2, longest + 1):
        splits = [(start, k) for start in range(longest - length + 1) for k in range(1, length)]
        h_left, h_right, d_left, d_right = (
            torch.stack(parts, 1).unflatten(1, (-1, length - 1))
            for chart in (h, d)
            for parts in (
                [chart[k][start] for start, k in splits],
                [chart[length - k][start + k] for start, k in splits],
            )
        )
        vectors, p = _compose(model.chart.composition, h_left, h_right, length)
        left, right = (p * d_left).sum(2), (p * d_right).sum(2)
        denotations = _ground(model.chart.grounding, vectors, left, right, objects, present)
        h[length], d[length] = vectors.unbind(1), denotations.unbind(1)

    roots = sentences.lengths - 1, torch.arange(len(objects), device=objects.device)
    root_h, root_d = (torch.stack([spans[0] for spans in c.values()])[roots] for c in (h, d))
    return root_h, root_d


def _compose(layers: Any, left: Tensor, right: Tensor, length: int) -> tuple[Tensor, Tensor]:
    scores = torch.cat([layers.left_score(left), layers.right_score(right)], 3)
    a_left, a_right = scores.softmax(3).split(1, 3)
    c = a_left * layers.left(left) + a_right * layers.right(right)
    t = layers.split_norms[length - 2](c + F.gelu(layers.feed_forward(c)))
    p = layers.split_score(t).softmax(2)
    return layers.span_norms[length - 2]((p * t).sum(2)), p


def _ground(
    layers: Any, h: Tensor, left: Tensor, right: Tensor, objects: Tensor, present: Tensor
) -> Tensor:
    visual, m = layers.visual, layers.visual.span(h)
    r = visual.referent_output(F.gelu(visual.referent_hidden(m + right @ objects)))
    memberships = torch.stack([right, 1 - right, left, 1 - left], 3) @ visual.membership.weight
    x = objects[:, None] + m[:, :, None] + memberships
    candidates = visual.candidate_output(F.gelu(visual.candidate_hidden(x)))
    s_left, s_right = layers.skip_choice(h).softmax(2).split(1, 2)
    outputs = [
        s_left * left + s_right * right,
        torch.minimum(left, right),
        torch.maximum(left, right),
        (candidates * r[:, :, None]).sum(3).sigmoid() * present[:, None],
    ]
    return (layers.module_choice(h).softmax(2)[..., None] * torch.stack(outputs, 2)).sum(2)
