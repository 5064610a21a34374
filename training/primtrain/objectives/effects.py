"""The framework of Li et al. (2023) around any model: L_ms + L_ssl + L_cl as one loss."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from primschema import Masks
from primtrain.masking.applying import apply_mask
from primtrain.masking.batch_masks import BatchMasks
from primtrain.models.moment_maps import MomentMap, soft_targets
from primtrain.objectives.effect_losses import (
    answer_ssl_loss,
    contrastive_loss,
    map_ssl_loss,
)

Output = Tensor | Sequence[MomentMap]
OutputLoss = Callable[[Any, Tensor], Tensor]
"""A model's own loss: `loss(output, labels)`."""


class EffectWeights(NamedTuple):
    """The weights of the terms that effects add to a model's own loss."""

    invariant: float
    ssl: float
    contrastive: float

    def samples(self) -> list[str]:
        """The samples that some term needs."""
        weights = {"invariant": self.invariant, "equivariant": self.ssl}
        return [name for name, weight in weights.items() if weight or self.contrastive]

    def as_settings(self) -> dict[str, float]:
        return {f"{term}_weight": weight for term, weight in self._asdict().items()}


PAPER_WEIGHTS = {"tvg": EffectWeights(0.2, 20.0, 0.1), "vqa": EffectWeights(0.3, 30.0, 3.0)}


class EffectsObjective:
    """A model's own loss, plus the losses on its invariant and equivariant samples.

    Each weight defaults to the paper's for the task. A sample that no term needs is not run.

    Args:
        model: Called as `model(words, features, *others, **named)`.
        loss: The model's own loss, called as `loss(output, labels)`.
        task: For "vqa", the output is logits [items, answers], and the labels are indices or
            weights of answers. For "tvg", the output is a list of `MomentMap`, and the labels are
            moments in the same unit as its spans, shaped as for `map_loss`.
        mask_token: The id that replaces a masked word.
        invariant_weight: The weight of the model's own loss on the invariant sample.
        ssl_weight: The weight of the loss on the equivariant sample.
        contrastive_weight: The weight of the contrastive loss.
        in_turn: Run the samples through the model one after another, and not as one batch.
        check: Check that the words and features line up with the masks, as `apply_mask` does.
    """

    def __init__(
        self,
        model: Callable[..., Output],
        loss: OutputLoss,
        *,
        task: Literal["vqa", "tvg"],
        mask_token: int,
        invariant_weight: float | None = None,
        ssl_weight: float | None = None,
        contrastive_weight: float | None = None,
        in_turn: bool = False,
        check: bool = True,
    ) -> None:
        if task not in PAPER_WEIGHTS:
            raise ValueError(f"task is {task!r}: choose from {', '.join(PAPER_WEIGHTS)}")
        if mask_token is None:
            raise ValueError(
                "mask_token is None. If the tokenizer has no mask token, add one, or pass the id "
                "of its unknown token or of a sentinel."
            )
        given = zip(
            (invariant_weight, ssl_weight, contrastive_weight), PAPER_WEIGHTS[task], strict=True
        )
        self._weights = EffectWeights(*(paper if own is None else own for own, paper in given))
        self._model = model
        self._loss = loss
        self._mask_token = mask_token
        self._in_turn = in_turn
        self._check = check

    def __call__(
        self,
        words: Tensor,
        features: Tensor,
        *others: Tensor,
        labels: Tensor,
        masks: BatchMasks | Masks,
        **named: Any,
    ) -> Tensor:
        """Compute a batch's loss.

        Args:
            words: An id for each stored word, or a tokenizer's ids.
            features: A row for each stored region or clip, or pixels, patches or frames.
            others: More inputs for the model, each with a row for each item. They are not masked.
            labels: What the model's own loss takes.
            masks: A batch's `epoch_masks`, or the result of `primschema.draw_masks`. For a
                tokenizer's ids, convert them first with `words_to_pieces`. Likewise, see
                `regions_to_pixels`, `regions_to_patches` and `clips_to_frames`.
            named: More inputs by keyword, such as `attention_mask`. A tensor or a list has a row
                for each item. Any other value is passed on as it is.

        Raises:
            ValueError: The words or the features do not line up with the masks.
        """
        if isinstance(masks, Masks):
            masks = BatchMasks.from_arrays(masks)
        samples = {"original": (words, features, *others)}
        for name in self._weights.samples():
            check = self._check and len(samples) == 1  # Both samples have the same lengths.
            samples[name] = (
                apply_mask(words, getattr(masks.words, name), self._mask_token, check=check),
                apply_mask(features, getattr(masks.visual, name), check=check),
                *others,
            )
        if self._in_turn:
            outputs = {name: self._model(*inputs, **named) for name, inputs in samples.items()}
        else:
            outputs = run_together(self._model, samples, named)
        total = self._loss(outputs["original"], labels)
        if len(samples) == 1:
            return total
        anchors = probabilities(outputs["original"])
        return total + added_loss(outputs, anchors, labels, masks.u, self._weights, self._loss)


def run_together(
    model: Callable[..., Output], samples: Mapping[str, Sequence[Tensor]], named: Mapping[str, Any]
) -> dict[str, Output]:
    """Run the samples of a batch as one larger batch, and divide the output among them."""
    inputs = [torch.cat(parts) for parts in zip(*samples.values(), strict=True)]
    output = model(*inputs, **{name: _repeated(each, len(samples)) for name, each in named.items()})
    items = len(inputs[0]) // len(samples)
    return {
        name: _rows(output, slice(n * items, (n + 1) * items)) for n, name in enumerate(samples)
    }


def added_loss(
    outputs: Mapping[str, Output],
    anchors: Sequence[Tensor],
    labels: Tensor,
    u: Tensor,
    weights: EffectWeights,
    own_loss: OutputLoss,
) -> Tensor:
    """The weighted terms on the two samples. `anchors` are the contrastive loss's, by scale."""
    total = torch.zeros((), device=labels.device)
    if weights.invariant:
        total = total + weights.invariant * own_loss(outputs["invariant"], labels)
    if weights.ssl:
        u = torch.as_tensor(u, device=labels.device)
        total = total + weights.ssl * _ssl_loss(outputs["equivariant"], labels, u)
    if weights.contrastive:
        near, far = (probabilities(outputs[name]) for name in ("invariant", "equivariant"))
        for scale in zip(anchors, near, far, strict=True):
            total = total + weights.contrastive * contrastive_loss(*scale)
    return total


def _repeated(value: Any, times: int) -> Any:
    if isinstance(value, Tensor) and value.ndim:
        return torch.cat([value] * times)
    return value * times if isinstance(value, list) else value


def _rows(output: Output, rows: slice) -> Output:
    if isinstance(output, Tensor):
        return output[rows]
    return [MomentMap(*(field[rows] for field in cells)) for cells in output]


def probabilities(output: Output) -> list[Tensor]:
    """One tensor for each scale of a grounding model, or a single one for answers."""
    if isinstance(output, Tensor):
        return [_at_least_fp32(output).softmax(1)]
    return [_at_least_fp32(cells.logits).sigmoid().where(cells.valid, 0) for cells in output]


def _at_least_fp32(logits: Tensor) -> Tensor:
    """Half precision is too coarse for the difference of two cosines near 1."""
    return logits.to(torch.promote_types(logits.dtype, torch.float32))


def _ssl_loss(output: Output, labels: Tensor, u: Tensor) -> Tensor:
    scales = probabilities(output)
    if isinstance(output, Tensor):
        return answer_ssl_loss(scales[0], labels, u)
    losses = [
        map_ssl_loss(scale, soft_targets(cells, labels), cells.valid, u)
        for scale, cells in zip(scales, output, strict=True)
    ]
    return torch.stack(losses).sum()
