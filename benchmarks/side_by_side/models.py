"""The models that the rows time. Random weights cost the same as trained ones."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import open_clip
import timm
import torch
from safetensors.torch import save_file

from primprep.vision.clip import find_clip
from primschema._shared.pretrained.clip.open_clip_files import DEFAULT_MODEL, DEFAULT_REPOSITORY
from primschema._shared.pretrained.hub import HubError

from .bench import Bench

MEAN, STD = 0.45, 0.225
# Of each block's last norm. With more, a hundred untrained layers overflow half precision.
RESIDUAL_GAIN = 0.1


@cache
def clip_name(bench: Bench) -> str:
    """CLIP ViT-B/32, under a name that both open_clip and `find_clip` take."""
    if not bench.random_weights:
        try:
            find_clip(f"hf-hub:{DEFAULT_REPOSITORY}", "fp32")
            return f"hf-hub:{DEFAULT_REPOSITORY}"
        except HubError:
            print(f"The hub does not serve {DEFAULT_REPOSITORY}, so CLIP has random weights.")
    config = open_clip.get_model_config(DEFAULT_MODEL)
    if bench.miniature:
        config["vision_cfg"] |= {"layers": 1, "width": 64}
        config["text_cfg"] |= {"layers": 1, "width": 32}
    torch.manual_seed(0)
    folder = bench.folder()
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    return f"local-dir:{folder}"


@cache
def random_resnet(bench: Bench, architecture: str) -> Path:
    """Its folder, in timm's layout."""
    narrow: dict[str, Any] = {"layers": [1] * 4, "channels": [16] * 4} if bench.miniature else {}
    torch.manual_seed(0)
    weights = timm.create_model(architecture, **narrow).state_dict()
    last_norm = "bn3.weight" if "layer1.0.bn3.weight" in weights else "bn2.weight"
    for name in weights:
        if name.endswith(last_norm):
            weights[name].fill_(RESIDUAL_GAIN)
    folder = bench.folder()
    save_file(weights, folder / "model.safetensors")
    pretraining = {"mean": [MEAN] * 3, "std": [STD] * 3}
    config = {"architecture": architecture, "model_args": narrow, "pretrained_cfg": pretraining}
    (folder / "config.json").write_text(json.dumps(config))
    return folder
