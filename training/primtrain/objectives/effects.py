"""The framework of Li et al. (2023) around any model: L_ms + L_ssl + L_cl as one loss."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from primschema import Masks
from primtrain.data.masks import BatchMasks
from primtrain.models.moment_maps import MomentMap, soft_targets
from primtrain.objectives import PAPER_WEIGHTS, Weights
from primtrain.objectives.effect_losses import (
    answer_ssl_loss,
    apply_mask,
    contrastive_loss,
    map_ssl_loss,
)

Output = Tensor | Sequence[MomentMap]


class EffectsObjective:
    """Wraps `model(words, features, *others)` and its own `loss(output, labels)`.

    For "vqa" the output is logits [items, answers], and labels are indices or weights of answers.
    For "tvg" it is a list of `MomentMap`, and labels are moments [items, 2] in its spans' unit.

    The weights default to the paper's for the task, and a sample that no term needs is not run.
    The samples go through the model as one batch, unless `in_turn`.
    """

    def __init__(
        self,
        model: Callable[..., Output],
        loss: Callable[[Any, Tensor], Tensor],
        *,
        task: Literal["vqa", "tvg"],
        mask_token: int,
        invariant_weight: float | None = None,
        ssl_weight: float | None = None,
        contrastive_weight: float | None = None,
        in_turn: bool = False,
    ) -> None:
        if task not in PAPER_WEIGHTS:
            raise ValueError(f"task is {task!r}: choose from {', '.join(PAPER_WEIGHTS)}")
        given = zip(
            (invariant_weight, ssl_weight, contrastive_weight), PAPER_WEIGHTS[task], strict=True
        )
        self._weights = Weights(*(paper if own is None else own for own, paper in given))
        self._model = model
        self._loss = loss
        self._mask_token = mask_token
        self._in_turn = in_turn

    def __call__(
        self,
        words: Tensor,
        features: Tensor,
        *others: Tensor,
        labels: Tensor,
        masks: BatchMasks | Masks,
    ) -> Tensor:
        """A batch's loss. Each input has a row for each item; `masks` is from `collate`, or
        from `primschema.draw_masks`.
        """
        weights = self._weights
        samples = {"original": (words, features, *others)}
        for name, weight in (("invariant", weights.invariant), ("equivariant", weights.ssl)):
            if weight or weights.contrastive:
                samples[name] = (
                    apply_mask(words, getattr(masks.words, name), self._mask_token),
                    apply_mask(features, getattr(masks.visual, name)),
                    *others,
                )
        outputs = dict(zip(samples, self._run(list(samples.values())), strict=True))

        total = self._loss(outputs["original"], labels)
        if weights.invariant:
            total = total + weights.invariant * self._loss(outputs["invariant"], labels)
        if weights.ssl:
            u = torch.as_tensor(masks.u, device=labels.device)
            total = total + weights.ssl * _ssl_loss(outputs["equivariant"], labels, u)
        if weights.contrastive:
            for scale in zip(*map(_probabilities, outputs.values()), strict=True):
                total = total + weights.contrastive * contrastive_loss(*scale)
        return total

    def _run(self, samples: list[tuple[Tensor, ...]]) -> list[Output]:
        if self._in_turn:
            return [self._model(*inputs) for inputs in samples]
        output = self._model(*(torch.cat(parts) for parts in zip(*samples, strict=True)))
        items = len(samples[0][0])
        return [_rows(output, slice(n * items, (n + 1) * items)) for n in range(len(samples))]


def _rows(output: Output, rows: slice) -> Output:
    if isinstance(output, Tensor):
        return output[rows]
    return [MomentMap(*(field[rows] for field in cells)) for cells in output]


def _probabilities(output: Output) -> list[Tensor]:
    """A tensor for each scale; answers have one."""
    if isinstance(output, Tensor):
        return [_widened(output).softmax(1)]
    return [_widened(cells.logits).sigmoid().where(cells.valid, 0) for cells in output]


def _widened(logits: Tensor) -> Tensor:
    """Half precision is too coarse for the difference of two cosines near 1."""
    return logits.to(torch.promote_types(logits.dtype, torch.float32))


def _ssl_loss(output: Output, labels: Tensor, u: Tensor) -> Tensor:
    scales = _probabilities(output)
    if isinstance(output, Tensor):
        return answer_ssl_loss(scales[0], labels, u)
    losses = [
        map_ssl_loss(probabilities, soft_targets(cells, labels), cells.valid, u)
        for probabilities, cells in zip(scales, output, strict=True)
    ]
    return torch.stack(losses).sum()
