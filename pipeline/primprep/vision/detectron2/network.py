"""Detectron2's own backbone, pooler and box head, and for detection its RPN and predictor."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.checkpoint.c2_model_loading import align_and_update_state_dicts
from detectron2.config import CfgNode, get_cfg
from detectron2.layers import Conv2d, FrozenBatchNorm2d
from detectron2.modeling import ResNet, build_backbone, build_proposal_generator, build_roi_heads
from detectron2.structures import Boxes
from torch import Tensor, nn

from primprep.vision.checkpoints import load_exactly, read_checkpoint
from primprep.vision.inference.extractor import RegionNetwork
from primprep.vision.inference.folding import fold_norm
from primprep.vision.inference.padding import neighbour_readers
from primschema.errors import PrimError

_FEATURE_PARTS = ("backbone.", "roi_heads.res5.", "roi_heads.box_head.")
# Anchors, which older checkpoints store, follow from the configuration.
_DETECTION_PARTS = ("proposal_generator.rpn_head.", "roi_heads.box_predictor.")
_RESIDUAL_BLOCK = re.compile(r"res\d\.\d+\.conv1\.weight")


class FasterRCNN(RegionNetwork):
    """A region's features are the input of the box classifier. Modules keep Detectron2's names."""

    def __init__(
        self, settings: dict[str, Any], checkpoint: Path, *, detects: bool = False
    ) -> None:
        config = _config_with(settings)
        bgr = config.INPUT.FORMAT == "BGR"
        super().__init__(config.MODEL.PIXEL_MEAN, config.MODEL.PIXEL_STD, bgr=bgr)
        try:
            self.backbone = build_backbone(config)
            self.roi_heads = build_roi_heads(config, self.backbone.output_shape())
            if detects:
                shapes = self.backbone.output_shape()
                self.proposal_generator = build_proposal_generator(config, shapes)
        except (AssertionError, KeyError, ValueError) as error:
            raise PrimError(
                f"Detectron2 cannot build the model that `regions=` describes ({error!r}). Give "
                "the configuration that the weights were trained with."
            ) from error
        self.is_c4 = config.MODEL.ROI_HEADS.NAME == "Res5ROIHeads"
        self.levels = config.MODEL.ROI_HEADS.IN_FEATURES
        self.size_divisibility = max(1, self.backbone.size_divisibility)
        self.width = self.roi_heads.box_predictor.cls_score.in_features
        if not detects:
            del self.roi_heads.box_predictor

        try:
            tensors = _under_model_names(read_checkpoint(checkpoint), self.state_dict())
        except (AssertionError, AttributeError, ValueError) as error:
            raise PrimError(
                f"{checkpoint} is not laid out as a Detectron2 checkpoint ({error}). Pass one "
                "from its zoo or its trainer as `region_weights='FILE'`."
            ) from error
        parts = _FEATURE_PARTS + _DETECTION_PARTS if detects else _FEATURE_PARTS
        load_exactly(self, tensors, parts=parts, source=checkpoint)
        layers: list[Any] = list(self.modules())
        for layer in layers:
            if type(layer) is Conv2d and isinstance(layer.norm, FrozenBatchNorm2d):
                fold_norm(layer, layer.norm)
                layer.norm = None
        # The older poolers read zeros past a map's edge, which padding would change.
        can_pad = config.MODEL.ROI_BOX_HEAD.POOLER_TYPE == "ROIAlignV2"
        readers = neighbour_readers(self.backbone)
        if can_pad and readers and type(self.backbone) is ResNet:
            # The stem's max-pooling is a function, so add a module before it to hook.
            before_pooling = self.backbone.stem.conv1.activation = nn.Identity()
            self.neighbour_readers = [*readers, before_pooling]

    def feature_maps(self, pixels: Tensor) -> list[Tensor]:
        maps = self.backbone(pixels)
        return [maps[level] for level in self.levels]

    def pool(self, maps: list[Tensor], boxes: list[Tensor]) -> Tensor:
        pooler = self.roi_heads.pooler if self.is_c4 else self.roi_heads.box_pooler
        pooled: Tensor = pooler(maps, [Boxes(of_image) for of_image in boxes])
        return pooled

    def head(self, pooled: Tensor) -> Tensor:
        if self.is_c4:
            maps: Tensor = self.roi_heads.res5(pooled)
            return maps.float().mean(dim=(2, 3))
        features: Tensor = self.roi_heads.box_head(pooled)
        return features.flatten(1)


def _config_with(settings: dict[str, Any]) -> Any:
    config = get_cfg()
    for key, value in settings.items():
        config.merge_from_list([key, CfgNode(value) if isinstance(value, dict) else value])
    return config


def _under_model_names(content: dict[str, Any], model: dict[str, Tensor]) -> dict[str, Tensor]:
    """The tensors of a checkpoint in any layout that Detectron2 itself reads."""
    tensors = {
        name: torch.tensor(value) if isinstance(value, np.ndarray) else value
        for name, value in content.get("model", content.get("blobs", content)).items()
        if isinstance(value, np.ndarray | Tensor) and not name.endswith("_momentum")
    }
    is_caffe2 = "conv1_w" in tensors
    if is_caffe2:
        tensors |= _identity_statistics(tensors)
    elif not content.get("matching_heuristics"):
        return tensors
    aligned = align_and_update_state_dicts(model, tensors, c2_conversion=is_caffe2)
    # Unmatched blocks come from a deeper network. The prefix makes `load_exactly` refuse them.
    return {
        f"backbone.{name}" if _RESIDUAL_BLOCK.fullmatch(name) else name: tensor
        for name, tensor in aligned.items()
    }


def _identity_statistics(blobs: dict[str, Tensor]) -> dict[str, Tensor]:
    """Caffe2 models fold batch norm's statistics into its scale and bias, and so store none."""
    if any(name.endswith(("_bn_rm", "_bn_running_mean")) for name in blobs):
        return {}
    scales = {name.removesuffix("_s"): blobs[name] for name in blobs if name.endswith("_bn_s")}
    return {
        **{f"{norm}_rm": torch.zeros_like(scale) for norm, scale in scales.items()},
        **{f"{norm}_riv": torch.ones_like(scale) for norm, scale in scales.items()},
    }
