"""Training on questions or queries: by the model's own loss alone, or with effects."""

import math

from torch import Tensor, nn
from torch.nn import functional as F

from primschema import MaskRates
from primtrain.data.draws import cut_batches, divide, epoch_order
from primtrain.data.effect_items import EffectBatch, EffectItems, Epoch, Request
from primtrain.data.vocabulary import MASK
from primtrain.models.moment_maps import map_loss
from primtrain.objectives import Part
from primtrain.objectives.effects import EffectsObjective
from primtrain.settings import RunSettings


class Supervised:
    _rates: MaskRates | None = None

    def __init__(self, items: EffectItems, settings: RunSettings) -> None:
        self.steps_per_epoch = math.ceil(len(items) / settings.batch_size)
        self._items = items
        self._settings = settings
        self._own_loss = F.cross_entropy if items.task == "vqa" else map_loss

    def steps(self, epoch: int, ranks: int) -> list[list[Part[Request]]]:
        seed = self._settings.seed
        order, draws = epoch_order(self._items.keys, seed, epoch), Epoch(seed, epoch, self._rates)
        return [
            [Part(Request(rows, draws), len(rows) / len(batch)) for rows in divide(batch, ranks)]
            for batch in cut_batches(order, self._settings.batch_size)
        ]

    def load(self, request: Request) -> EffectBatch:
        return self._items.batch(request)

    def loss(self, model: nn.Module, batch: EffectBatch) -> Tensor:
        loss: Tensor = self._own_loss(model(*batch.inputs), batch.labels)
        return loss


class WithEffects(Supervised):
    def __init__(self, items: EffectItems, settings: RunSettings) -> None:
        super().__init__(items, settings)
        self._rates = items.mask_rates

    def loss(self, model: nn.Module, batch: EffectBatch) -> Tensor:
        assert batch.masks
        objective = EffectsObjective(
            model,
            self._own_loss,
            task=self._items.task,
            mask_token=MASK,
            invariant_weight=self._settings.invariant_weight,
            ssl_weight=self._settings.ssl_weight,
            contrastive_weight=self._settings.contrastive_weight,
        )
        return objective(*batch.inputs, labels=batch.labels, masks=batch.masks)
