"""Detectron2's own proposals, box predictor and non-maximum suppression, run in batches."""

import warnings
from collections.abc import Sequence

import torch
from detectron2.modeling import detector_postprocess
from detectron2.structures import ImageList, Instances
from torch import Tensor

from primprep.vision.detectron2.network import FasterRCNN
from primprep.vision.inference.decoding import oriented_size
from primprep.vision.inference.extractor import BatchedRunner
from primprep.vision.inference.numerics import autocast, require_finite
from primprep.vision.regions import Detections, RegionRequest, Size, Sizing


class BatchedDetector(BatchedRunner[Detections]):
    """Finds objects. Box coordinates are always computed in fp32, as they need its precision."""

    network: FasterRCNN

    def __init__(
        self, network: FasterRCNN, names: list[str], sizing: Sizing, device: str, precision: str
    ) -> None:
        super().__init__(network, sizing, device, precision)
        self.names = names
        # Detectron2 drops the boxes that are not finite, and would report an empty picture.
        for weights in network.parameters():
            require_finite(weights, "The detector's weights", "fp32")

    def detect(self, requests: Sequence[RegionRequest]) -> list[Detections]:
        return self._in_batches(requests)

    def _forward(
        self, pixels: Tensor, requests: Sequence[RegionRequest], size: Size
    ) -> list[Detections]:
        network, predictor = self.network, self.network.roi_heads.box_predictor
        with autocast(self.device, self.precision):
            maps = {name: level.float() for name, level in network.backbone(pixels).items()}
        for level in maps.values():
            require_finite(level, "The detector's feature maps", self.precision)
        images = ImageList(pixels, [(size.height, size.width)] * len(requests))
        with warnings.catch_warnings(action="ignore"):  # Detectron2's use of torch.meshgrid warns.
            proposals, _ = network.proposal_generator(images, maps)
        features = self._region_features(
            [maps[level] for level in network.levels],
            torch.cat([of_image.proposal_boxes.tensor for of_image in proposals]),
            [len(of_image) for of_image in proposals],
        )
        found, _ = predictor.inference(predictor(features), proposals)
        return list(map(self._detections, found, requests))

    def _detections(self, found: Instances, request: RegionRequest) -> Detections:
        width, height = oriented_size(request)
        found = detector_postprocess(found, height, width).to("cpu")
        names = [self.names[index] for index in found.pred_classes.tolist()]
        return Detections(found.pred_boxes.tensor.numpy(), names)
