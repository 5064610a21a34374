"""A timm ResNet arranged as Faster R-CNN's C4 model: three stages, RoIAlign, the fourth stage."""

from contextlib import nullcontext
from pathlib import Path

import torch
from timm.models import model_entrypoint
from torch import Tensor, nn
from torchvision.ops import roi_align

from primprep.vision.checkpoints import load_exactly, read_checkpoint
from primprep.vision.inference.extractor import RegionNetwork
from primprep.vision.inference.folding import fold_sibling_norms
from primprep.vision.inference.padding import neighbour_readers
from primprep.vision.timm.config import TimmConfig

_FIRST_STAGE = ("conv1", "bn1", "act1", "maxpool", "layer1")
_POOLED_SIZE = 14


class _NeverInBf16(nn.Sequential):
    """Runs in fp32 under bf16 autocast. Most of bf16's error comes from a ResNet's first stage."""

    def forward(self, pixels: Tensor) -> Tensor:
        device = pixels.device.type
        in_bf16 = torch.get_autocast_dtype(device) == torch.bfloat16
        with torch.autocast(device, enabled=False) if in_bf16 else nullcontext():
            maps: Tensor = super().forward(pixels)
        return maps


class TimmC4(RegionNetwork):
    def __init__(self, config: TimmConfig, checkpoint: Path) -> None:
        mean, std = config.pretrained_cfg.mean, config.pretrained_cfg.std
        super().__init__([255 * value for value in mean], [255 * value for value in std])
        with config.building(checkpoint.parent):
            resnet = model_entrypoint(config.architecture)(pretrained=False, **config.model_args)
        parts = tuple(f"{name}." for name in (*_FIRST_STAGE, "layer2", "layer3", "layer4"))
        load_exactly(resnet, read_checkpoint(checkpoint), parts=parts, source=checkpoint)
        fold_sibling_norms(resnet)

        first_stage = _NeverInBf16(*(getattr(resnet, name) for name in _FIRST_STAGE))
        self.backbone = nn.Sequential(first_stage, resnet.layer2, resnet.layer3)
        self.last_stage: nn.Module = resnet.layer4
        self.stride: int = resnet.feature_info[3]["reduction"]
        self.width = resnet.num_features
        # Anti-aliasing layers fail on a map that has an odd side, or is one cell wide.
        if not isinstance(resnet.layer2[0].aa, nn.Identity | None):
            self.size_divisibility = self.stride
        # Attention in a block would see the padding. timm stores every kind of it as `se`.
        elif not any(getattr(block, "se", None) for block in self.backbone.modules()):
            self.neighbour_readers = neighbour_readers(self.backbone)

    def feature_maps(self, pixels: Tensor) -> list[Tensor]:
        return [self.backbone(pixels)]

    def pool(self, maps: list[Tensor], boxes: list[Tensor]) -> Tensor:
        pooled: Tensor = roi_align(
            maps[0], boxes, _POOLED_SIZE, 1 / self.stride, sampling_ratio=0, aligned=True
        )
        return pooled

    def head(self, pooled: Tensor) -> Tensor:
        maps: Tensor = self.last_stage(pooled)
        return maps.float().mean(dim=(2, 3))
