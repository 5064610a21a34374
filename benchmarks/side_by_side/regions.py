"""ResNet-101 C4 features at 800 pixels, on random weights. Only ours loads them in each run."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import timm
import torch
import webdataset
from PIL import Image
from torch import Tensor
from torchvision.ops import roi_align

from primprep.vision.inference.extractor import GPU_BATCHING
from primprep.vision.inference.numerics import autocast
from primschema import Dataset

from .bench import Bench
from .models import MEAN, RESIDUAL_GAIN, STD, random_resnet
from .pictures import Picture, as_source, build_vqa, photographs, running_workers
from .timing import Row, Way, least_cosine

_ZOO_NAME = "COCO-Detection/faster_rcnn_R_101_C4_3x.yaml"
_BOXES = 8

Features = Callable[[Tensor, list[Tensor]], Tensor]
"""From RGB images [images, 3, height, width] and the boxes of each."""


def regions(bench: Bench) -> Iterator[Row]:
    count = bench.size(cpu=96, gpu=2048, miniature=2)
    pictures = photographs(bench, count, _BOXES, short_side=800)
    few = pictures[: bench.size(cpu=16, gpu=64, miniature=2)]
    source, folder = as_source(pictures), bench.folder()
    library = "Detectron2" if find_spec("detectron2") else "timm"
    flags, features_of = (_detectron2 if library == "Detectron2" else _timm)(bench)

    def tensors(picture: Picture) -> tuple[Tensor, Tensor]:
        image = torch.from_numpy(np.array(Image.open(picture.file).convert("RGB")))
        boxes = torch.tensor(picture.boxes, dtype=torch.float32, device=bench.device)
        return image.permute(2, 0, 1)[None].to(bench.device), boxes

    @torch.inference_mode()
    def one_image_a_call() -> list[Any]:
        rows = []
        with webdataset.TarWriter(str(folder / "features.tar")) as shard:
            for picture in few:
                image, boxes = tensors(picture)
                rows.append(features_of(image.contiguous(), [boxes]).half().cpu().numpy())
                sample = {"features.npy": rows[-1], "json": picture.boxes}
                shard.write({"__key__": picture.file.stem, **sample})
        return rows

    def agreement(expected: list[Any], dataset: Dataset) -> str:
        items = {item["media_id"]: item for item in dataset.items("test").to_pylist()}
        found = np.concatenate(dataset.features_of([items[str(n)] for n in range(len(few))]))
        precision = dataset.manifest.models["regions"].precision
        return least_cosine(np.concatenate(expected), found, precision)

    @torch.inference_mode()
    def bare_forward_pass() -> None:
        image, boxes = tensors(pictures[0])
        size = min(count, GPU_BATCHING.images) if bench.on_gpu else 1
        batch = image.expand(size, -1, -1, -1).contiguous(memory_format=torch.channels_last)
        with autocast(batch.device, "fp16" if bench.on_gpu else "fp32"):
            for _ in range(0, count, size):
                features_of(batch, [boxes] * size)

    with running_workers(bench) as cluster:
        ways = [
            Way(
                f"Region features ({library})",
                lambda: build_vqa(bench, cluster, source, scorer="random", **flags),
                agreement,
                bench.target("1x", "350/s, and 8x"),
            ),
            Way(f"  {library}'s bare forward pass", bare_forward_pass, lambda *_: ""),
        ]
        yield Row(one_image_a_call, ways, count, "images", len(few))


def _timm(bench: Bench) -> tuple[dict[str, str], Features]:
    name = f"local-dir:{random_resnet(bench, 'resnet101')}"
    model = timm.create_model(name, pretrained=True).eval().to(bench.device)

    def features(images: Tensor, boxes: list[Tensor]) -> Tensor:
        stem = model.maxpool(model.act1(model.bn1(model.conv1((images / 255 - MEAN) / STD))))
        maps = model.layer3(model.layer2(model.layer1(stem)))
        return model.layer4(roi_align(maps, boxes, 14, 1 / 16, 0, True)).mean((2, 3))

    return {"regions": f"timm:{name}"}, features


def _detectron2(bench: Bench) -> tuple[dict[str, str], Features]:
    from detectron2 import model_zoo
    from detectron2.modeling import build_model
    from detectron2.structures import Boxes

    config = model_zoo.get_config(_ZOO_NAME)
    config.MODEL.DEVICE = bench.device
    torch.manual_seed(0)
    model = build_model(config).eval()
    weights = model.state_dict()
    weights["backbone.stem.conv1.weight"] /= 255 * STD  # The zoo does not scale its pixels.
    for name in weights:
        if name.endswith("conv3.norm.weight"):
            weights[name].fill_(RESIDUAL_GAIN)
    torch.save({"model": weights}, file := bench.folder() / "model.pth")

    def features(images: Tensor, boxes: list[Tensor]) -> Tensor:
        pixels = model.preprocess_image([{"image": image.flip(0)} for image in images]).tensor
        maps = [model.backbone(pixels)["res4"]]
        return model.roi_heads._shared_roi_transform(maps, list(map(Boxes, boxes))).mean((2, 3))

    spec = f"detectron2:{model_zoo.get_config_file(_ZOO_NAME)}"
    return {"regions": spec, "region_weights": str(file)}, features
