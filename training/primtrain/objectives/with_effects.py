"""The methods for questions and for moments: `effects`, with its variants, and `baseline`."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from primtrain.data.effect_batches import EffectBatch, EffectBatcher
from primtrain.data.vocabulary import MASK
from primtrain.masking.applying import apply_mask
from primtrain.models.moment_maps import best_iou
from primtrain.objectives.effects import (
    PAPER_WEIGHTS,
    EffectWeights,
    OutputLoss,
    added_loss,
    probabilities,
    run_together,
)
from primtrain.objectives.hyperparameters import Hyperparameters
from primtrain.objectives.method import Method
from primtrain.objectives.supervised import Supervised

_Loss = Callable[[nn.Module, EffectBatch], Tensor]


class WithEffects(Supervised[EffectBatch]):
    """Adds the losses on the invariant and the equivariant sample to the model's own."""

    with_masks = True

    def __init__(
        self, batcher: EffectBatcher, values: Hyperparameters, output_loss: OutputLoss
    ) -> None:
        super().__init__(batcher, values, self._joint_loss)
        batcher.use_variant(values.effect_variant)
        self.warmup_epochs = int(values.effect_warmup * values.epochs)
        self._output_loss = output_loss
        self._has_similarity = batcher.has_similarity
        self._is_official = values.effect_variant == "official"
        self._weights = EffectWeights(
            *(getattr(values, f"{term}_weight") for term in EffectWeights._fields)
        )

    def losses(self, epoch: int) -> list[_Loss]:
        own = partial(_own_loss, self._output_loss)
        if epoch < self.warmup_epochs or not any(self._weights):
            return [own]
        return [own, self._official_loss] if self._is_official else [self._joint_loss]

    def _joint_loss(self, model: nn.Module, batch: EffectBatch) -> Tensor:
        assert batch.masks
        outputs = run_together(model, {"original": batch.inputs, **self._samples(batch)}, {})
        anchors = probabilities(outputs["original"])
        return self._output_loss(outputs["original"], batch.labels) + added_loss(
            outputs, anchors, batch.labels, batch.masks.u, self._weights, self._output_loss
        )

    def _official_loss(self, model: nn.Module, batch: EffectBatch) -> Tensor:
        """The second of a batch's two steps. The contrastive anchor is the true map of IoUs."""
        assert batch.masks
        outputs = run_together(model, self._samples(batch), {})
        maps = next(iter(outputs.values()))
        assert not isinstance(maps, Tensor)
        anchors = [best_iou(cells, batch.labels) for cells in maps]
        return added_loss(
            outputs, anchors, batch.labels, batch.masks.u, self._weights, self._output_loss
        )

    def _samples(self, batch: EffectBatch) -> dict[str, list[Tensor]]:
        assert batch.masks
        words, features, *others = batch.inputs
        samples = {}
        for name in self._weights.samples():
            hidden = torch.as_tensor(getattr(batch.masks.words, name)).to(words.device)
            # A check of the lengths would make the CPU wait for a GPU.
            clips = apply_mask(features, getattr(batch.masks.visual, name), check=False)
            fill: Tensor | int = MASK
            if name == "equivariant":
                fill = MASK if batch.substitutes is None else batch.substitutes
                if self._has_similarity:
                    # It was computed from the whole query, and would give the hidden words away.
                    clips[..., -1] *= ~hidden.any(1, keepdim=True)
            samples[name] = [torch.where(hidden, fill, words), clips, *others]
        return samples


def _own_loss(output_loss: OutputLoss, model: nn.Module, batch: EffectBatch) -> Tensor:
    return output_loss(model(*batch.inputs), batch.labels)


def effect_methods(task: Literal["vqa", "tvg"], output_loss: OutputLoss) -> tuple[Method, Method]:
    """Training with effects, and its baseline, which uses only the model's own loss."""
    weights = PAPER_WEIGHTS[task].as_settings()
    with_effects = partial(WithEffects, output_loss=output_loss)
    return (
        Method("effects", with_effects, uses_effects=True, defaults=weights),
        Method("baseline", partial(Supervised, loss=partial(_own_loss, output_loss))),
    )
