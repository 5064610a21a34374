"""Detectron2 models for the tests: small seeded ones, and timm's ResNet-50 converted."""

import re

import numpy as np
import torch
from detectron2 import model_zoo
from detectron2.config import get_cfg
from detectron2.data.transforms import ResizeShortestEdge
from detectron2.modeling import build_model
from detectron2.structures import Boxes, Instances
from safetensors.torch import load_file, save_file

from primprep.vision.images import decode_rgb

_SMALL = """
_BASE_: {base}
INPUT: {{MIN_SIZE_TEST: 150, MAX_SIZE_TEST: 500}}
MODEL:
  RESNETS: {{STEM_OUT_CHANNELS: 8, RES2_OUT_CHANNELS: 16, WIDTH_PER_GROUP: 4}}
  FPN: {{OUT_CHANNELS: 16}}
  ROI_BOX_HEAD: {{FC_DIM: 32}}
"""
_CONVERTED = """\
VERSION: 2
INPUT: {{FORMAT: RGB, MIN_SIZE_TEST: {short_side}}}
MODEL:
  WEIGHTS: model.safetensors
  PIXEL_MEAN: [123.675, 116.28, 103.53]
  PIXEL_STD: [58.395, 57.12, 57.375]
  RESNETS: {{DEPTH: 50, STRIDE_IN_1X1: false}}
  ROI_HEADS: {{NAME: Res5ROIHeads}}
"""


def write_small_model(folder, layout):
    """A narrow copy of the zoo's R50 model: writes config.yaml and model.pth, and returns it."""
    base = model_zoo.get_config_file(f"COCO-Detection/faster_rcnn_R_50_{layout}_1x.yaml")
    (folder / "config.yaml").write_text(_SMALL.format(base=base))
    config = get_cfg()
    config.merge_from_file(str(folder / "config.yaml"))
    config.MODEL.DEVICE = "cpu"
    torch.manual_seed(0)
    model = build_model(config).eval()
    # No norm is left as the identity, so a tensor that is not loaded changes the features.
    for name, tensor in model.state_dict().items():
        if ".norm." in name:
            tensor.uniform_(*((0.5, 1) if name.endswith(("weight", "var")) else (-0.2, 0.2)))
        if name.endswith("stem.conv1.weight"):
            tensor /= 50  # The zoo's configs do not divide pixels by their spread.
    torch.save({"model": model.state_dict(), "iteration": 9}, folder / "model.pth")
    return model


def own_forward_pass(model, request):
    """What the box classifier reads when Detectron2 is given the boxes as proposals."""
    bgr = np.asarray(decode_rgb(request.data))[:, :, ::-1]
    resize = ResizeShortestEdge([150, 150], 500).get_transform(bgr)
    image = torch.from_numpy(resize.apply_image(bgr).copy()).permute(2, 0, 1)
    boxes = Boxes(torch.from_numpy(resize.apply_box(request.boxes.copy())))
    inputs = {"image": image, "proposals": Instances(image.shape[1:], proposal_boxes=boxes)}
    model.proposal_generator, read = None, []
    hook = model.roi_heads.box_predictor.register_forward_pre_hook(lambda _, x: read.append(x[0]))
    with hook, torch.no_grad():
        model([inputs])
    return read[0].numpy()


def caffe2_blobs(state):
    """A C4 model as the ImageNet pickles hold it: Caffe2's names, and statistics folded away."""
    blobs = {}
    for name, weight in state.items():
        found = re.fullmatch(r"\w+\.(?:stem|(res\d)\.(\d+))\.(conv\d|shortcut)\.weight", name)
        if not found:
            continue
        stage, block, conv = found.groups()
        branch = {"shortcut": "1", "conv1": "2a", "conv2": "2b", "conv3": "2c"}[conv]
        blob = f"{stage}_{block}_branch{branch}" if stage else "conv1"
        norm, norm_blob = name.replace("weight", "norm"), blob if stage else "res_conv1"
        scale = state[f"{norm}.weight"] / (state[f"{norm}.running_var"] + 1e-5).sqrt()
        bias = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * scale
        blobs |= {f"{blob}_w": weight, f"{norm_blob}_bn_s": scale, f"{norm_blob}_bn_b": bias}
    return {name: tensor.numpy() for name, tensor in blobs.items()}


def convert_timm_resnet50(source, folder, short_side):
    """Write timm's weights as a Detectron2 C4 model, and return its `regions=`."""
    renames = [
        (r"^conv1", "backbone.stem.conv1"),
        (r"^bn1", "backbone.stem.conv1.norm"),
        (r"^layer4", "roi_heads.res5"),
        (r"^layer(\d)", lambda found: f"backbone.res{int(found[1]) + 1}"),
        (r"bn(\d)", r"conv\1.norm"),
        (r"downsample\.0", "shortcut"),
        (r"downsample\.1", "shortcut.norm"),
    ]
    converted = {}
    for name, tensor in load_file(source).items():
        for pattern, replacement in renames:
            name = re.sub(pattern, replacement, name)
        converted[name] = tensor
    save_file(converted, folder / "model.safetensors")
    (folder / "config.yaml").write_text(_CONVERTED.format(short_side=short_side))
    return f"detectron2:{folder / 'config.yaml'}"
