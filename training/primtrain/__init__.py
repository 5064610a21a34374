"""Training and evaluation on primprep datasets. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from primschema._shared.lazy import lazy_names

if TYPE_CHECKING:
    from primtrain.data.sampler import ShardSampler
    from primtrain.data.shards import ShardDataset, collate
    from primtrain.models import ModelConfig
    from primtrain.models.moment_maps import MomentMap, map_loss
    from primtrain.objectives.effect_losses import (
        answer_ssl_loss,
        apply_mask,
        contrastive_loss,
        map_ssl_loss,
    )
    from primtrain.objectives.effects import EffectsObjective
    from primtrain.objectives.meta_losses import fomaml_loss, maml_loss, reptile_loss

__all__ = [
    "EffectsObjective",
    "ModelConfig",
    "MomentMap",
    "ShardDataset",
    "ShardSampler",
    "answer_ssl_loss",
    "apply_mask",
    "collate",
    "contrastive_loss",
    "fomaml_loss",
    "maml_loss",
    "map_loss",
    "map_ssl_loss",
    "reptile_loss",
]

_HOMES = {
    "data.sampler": ["ShardSampler"],
    "data.shards": ["ShardDataset", "collate"],
    "objectives.meta_losses": ["fomaml_loss", "maml_loss", "reptile_loss"],
    "models": ["ModelConfig"],
    "models.moment_maps": ["MomentMap", "map_loss"],
    "objectives.effect_losses": [
        "answer_ssl_loss",
        "apply_mask",
        "contrastive_loss",
        "map_ssl_loss",
    ],
    "objectives.effects": ["EffectsObjective"],
}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
