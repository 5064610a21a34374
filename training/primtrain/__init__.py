"""Training and evaluation on primprep datasets. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from primschema._shared.lazy import lazy_names

if TYPE_CHECKING:
    from primtrain.api import compare, evaluate, predict, score, study, train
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
    from primtrain.runs.outputs import Comparison, Evaluation, Predictions, Sensitivity, Study
    from primtrain.runs.run import Run
    from primtrain.tasks import register_task
    from primtrain.tasks.custom import Task

__all__ = [
    "Comparison",
    "EffectsObjective",
    "Evaluation",
    "ModelConfig",
    "MomentMap",
    "Predictions",
    "Run",
    "Sensitivity",
    "ShardDataset",
    "ShardSampler",
    "Study",
    "Task",
    "answer_ssl_loss",
    "apply_mask",
    "collate",
    "compare",
    "contrastive_loss",
    "evaluate",
    "fomaml_loss",
    "maml_loss",
    "map_loss",
    "map_ssl_loss",
    "predict",
    "register_task",
    "reptile_loss",
    "score",
    "study",
    "train",
]

_HOMES = {
    "api": ["compare", "evaluate", "predict", "score", "study", "train"],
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
    "runs.outputs": ["Comparison", "Evaluation", "Predictions", "Sensitivity", "Study"],
    "runs.run": ["Run"],
    "tasks": ["register_task"],
    "tasks.custom": ["Task"],
}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
