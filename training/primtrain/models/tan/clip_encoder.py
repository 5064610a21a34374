"""The first layer over a video's clips."""

from torch import Tensor, nn
from torch.nn import functional as F

from primtrain.models import ModelConfig


def similarity_layer(config: ModelConfig) -> nn.Linear | None:
    return nn.Linear(1, config.width, bias=False) if config.similarity else None


def project_clips(features: Tensor, clip: nn.Linear, similarity: nn.Linear | None) -> Tensor:
    """[items, clips, width]. With a `similarity` layer, the features' last column is for it."""
    projected: Tensor = clip(F.normalize(features[..., : clip.in_features], dim=2))
    return projected + similarity(features[..., -1:]) if similarity else projected
