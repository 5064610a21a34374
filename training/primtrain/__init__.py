"""Training and evaluation on primprep datasets. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from primschema._shared.lazy import lazy_names

if TYPE_CHECKING:
    from primtrain.api import compare, evaluate, predict, score, study, sweep, train, zero_shot
    from primtrain.data.sampler import ShardSampler
    from primtrain.data.shards import ShardDataset, collate
    from primtrain.data.streaming.stream import ShardStream
    from primtrain.masking.applying import apply_mask
    from primtrain.masking.batch_masks import BatchMasks
    from primtrain.masking.frames import clips_to_frames
    from primtrain.masking.pieces import pairs_to_pieces, words_to_pieces
    from primtrain.masking.pixels import regions_to_patches, regions_to_pixels, transform_boxes
    from primtrain.models import ModelConfig
    from primtrain.models.moment_maps import MomentMap, map_loss
    from primtrain.objectives.clip_losses import clip_loss, hard_negative_loss
    from primtrain.objectives.effect_losses import (
        answer_ssl_loss,
        contrastive_loss,
        map_ssl_loss,
    )
    from primtrain.objectives.effects import EffectsObjective
    from primtrain.objectives.meta_losses import fomaml_loss, maml_loss, reptile_loss
    from primtrain.runs.outputs import (
        Comparison,
        Evaluation,
        Predictions,
        Sensitivity,
        Study,
        Sweep,
        ZeroShot,
    )
    from primtrain.runs.run import Run
    from primtrain.tasks import register_task
    from primtrain.tasks.custom import Task

__all__ = [
    "BatchMasks",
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
    "ShardStream",
    "Study",
    "Sweep",
    "Task",
    "ZeroShot",
    "answer_ssl_loss",
    "apply_mask",
    "clip_loss",
    "clips_to_frames",
    "collate",
    "compare",
    "contrastive_loss",
    "evaluate",
    "fomaml_loss",
    "hard_negative_loss",
    "maml_loss",
    "map_loss",
    "map_ssl_loss",
    "pairs_to_pieces",
    "predict",
    "regions_to_patches",
    "regions_to_pixels",
    "register_task",
    "reptile_loss",
    "score",
    "study",
    "sweep",
    "train",
    "transform_boxes",
    "words_to_pieces",
    "zero_shot",
]

_HOMES = {
    "api": ["compare", "evaluate", "predict", "score", "study", "sweep", "train", "zero_shot"],
    "data.sampler": ["ShardSampler"],
    "data.shards": ["ShardDataset", "collate"],
    "data.streaming.stream": ["ShardStream"],
    "objectives.meta_losses": ["fomaml_loss", "maml_loss", "reptile_loss"],
    "masking.applying": ["apply_mask"],
    "masking.batch_masks": ["BatchMasks"],
    "masking.frames": ["clips_to_frames"],
    "masking.pieces": ["pairs_to_pieces", "words_to_pieces"],
    "masking.pixels": ["regions_to_patches", "regions_to_pixels", "transform_boxes"],
    "models": ["ModelConfig"],
    "models.moment_maps": ["MomentMap", "map_loss"],
    "objectives.clip_losses": ["clip_loss", "hard_negative_loss"],
    "objectives.effect_losses": [
        "answer_ssl_loss",
        "contrastive_loss",
        "map_ssl_loss",
    ],
    "objectives.effects": ["EffectsObjective"],
    "runs.outputs": [
        "Comparison",
        "Evaluation",
        "Predictions",
        "Sensitivity",
        "Study",
        "Sweep",
        "ZeroShot",
    ],
    "runs.run": ["Run"],
    "tasks": ["register_task"],
    "tasks.custom": ["Task"],
}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
