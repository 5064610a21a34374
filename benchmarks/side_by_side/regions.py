"""ResNet-101 C4 features at 800 pixels, on random weights. Both sides load them in each run."""

import json
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import webdataset
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor
from torchvision.ops import roi_align

from primschema import Dataset

from .bench import Bench
from .pictures import as_source, build_vqa, photographs, running_workers
from .timing import Row, Way, least_cosine

_ZOO_NAME = "COCO-Detection/faster_rcnn_R_101_C4_3x.yaml"
_MEAN, _STD = 0.45, 0.225
# Of each block's last norm. With more, a hundred untrained layers overflow half precision.
_RESIDUAL_GAIN = 0.1

Features = Callable[[Tensor, Tensor], Tensor]
"""From an RGB image [3, height, width] and its boxes."""


def regions(bench: Bench) -> Iterator[Row]:
    pictures = photographs(bench, bench.images(16), boxes=8, short_side=800)
    source, folder = as_source(pictures), bench.folder()
    torch.manual_seed(0)
    library = "Detectron2" if find_spec("detectron2") else "timm"
    flags, load = (_detectron2 if library == "Detectron2" else _timm)(folder, bench.device)

    @torch.inference_mode()
    def one_image_a_call() -> list[Any]:
        features_of, rows = load(), []
        with webdataset.TarWriter(str(folder / "features.tar")) as shard:
            for file, boxes, _ in pictures:
                image = torch.from_numpy(np.array(Image.open(file).convert("RGB")))
                inputs = image.permute(2, 0, 1).contiguous(), torch.tensor(boxes).float()
                features = features_of(*(tensor.to(bench.device) for tensor in inputs))
                rows.append(features.half().cpu().numpy())
                shard.write({"__key__": file.stem, "features.npy": rows[-1], "json": boxes})
        return rows

    def agreement(expected: list[Any], dataset: Dataset) -> str:
        found = np.concatenate(dataset.features_of(dataset.items("test").to_pylist()))
        return least_cosine(np.concatenate(expected), found, 0.99 if bench.on_gpu else 0.999)

    with running_workers(bench) as cluster:
        ours = Way(
            f"Region features ({library})",
            lambda: build_vqa(bench, cluster, source, scorer="random", **flags),
            agreement,
            bench.target("1x", "350/s, and 8x"),
        )
        yield Row(one_image_a_call, [ours], len(pictures), "images")


def _timm(folder: Path, device: str) -> tuple[dict[str, str], Callable[[], Features]]:
    weights = timm.create_model("resnet101").state_dict()
    for name in weights:
        if name.endswith("bn3.weight"):
            weights[name].fill_(_RESIDUAL_GAIN)
    save_file(weights, folder / "model.safetensors")
    pretraining = {"mean": [_MEAN] * 3, "std": [_STD] * 3}
    config = {"architecture": "resnet101", "pretrained_cfg": pretraining}
    (folder / "config.json").write_text(json.dumps(config))

    def load() -> Features:
        model = timm.create_model("resnet101").eval().to(device)
        model.load_state_dict(load_file(folder / "model.safetensors"))

        def features(image: Tensor, boxes: Tensor) -> Tensor:
            pixels = (image[None] / 255 - _MEAN) / _STD
            stem = model.maxpool(model.act1(model.bn1(model.conv1(pixels))))
            maps = model.layer3(model.layer2(model.layer1(stem)))
            return model.layer4(roi_align(maps, [boxes], 14, 1 / 16, 0, True)).mean((2, 3))

        return features

    return {"regions": f"timm:local-dir:{folder}"}, load


def _detectron2(folder: Path, device: str) -> tuple[dict[str, str], Callable[[], Features]]:
    from detectron2 import model_zoo
    from detectron2.modeling import build_model
    from detectron2.structures import Boxes

    config = model_zoo.get_config(_ZOO_NAME)
    config.MODEL.DEVICE = device
    weights = build_model(config).state_dict()
    weights["backbone.stem.conv1.weight"] /= 255 * _STD  # The zoo does not scale its pixels.
    for name in weights:
        if name.endswith("conv3.norm.weight"):
            weights[name].fill_(_RESIDUAL_GAIN)
    torch.save({"model": weights}, file := folder / "model.pth")

    def load() -> Features:
        model = build_model(config).eval()
        model.load_state_dict(torch.load(file)["model"])

        def features(image: Tensor, boxes: Tensor) -> Tensor:
            maps = model.backbone(model.preprocess_image([{"image": image.flip(0)}]).tensor)
            return model.roi_heads._shared_roi_transform([maps["res4"]], [Boxes(boxes)]).mean(
                (2, 3)
            )

        return features

    spec = f"detectron2:{model_zoo.get_config_file(_ZOO_NAME)}"
    return {"regions": spec, "region_weights": str(file)}, load
