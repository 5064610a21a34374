"""Small seeded models, in the layouts that the real ones come in, for tests that run offline."""

import json
from pathlib import Path

TINY_RESNET_WIDTH = 32
TINY_VIT_WIDTH = 24


def write_tiny_resnet(folder: Path, architecture: str = "resnet18", seed: int = 0, **more) -> str:
    """Write an untrained timm ResNet whose features tell colours apart; return its `regions=`."""
    import timm
    import torch

    model_args = {
        "layers": [1, 1, 1, 1],
        "channels": [16, 16, 16, TINY_RESNET_WIDTH],
        "stem_type": "deep",
        "stem_width": 8,
        **more,
    }
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = timm.create_model(architecture, num_classes=0, zero_init_last=False, **model_args)
        # Batch norm fitted to flat colours centres the features, which would otherwise look alike.
        torch.optim.swa_utils.update_bn([torch.randn(64, 3, 1, 1).expand(-1, -1, 64, 64)], model)
    return _write(folder, model, architecture, model_args)


def write_resnet101(folder: Path) -> str:
    import timm

    model = timm.create_model("resnet101", num_classes=0)
    for name, gain in model.state_dict().items():
        if name.endswith("bn3.weight"):
            gain.fill_(0.1)  # With more, a hundred untrained layers overflow half precision.
    return _write(folder, model, "resnet101", {})


def write_tiny_vit(folder: Path, full_size: bool = False) -> str:
    """With a classifier, as published ones have."""
    import timm

    tiny = {"img_size": 32, "patch_size": 8, "embed_dim": TINY_VIT_WIDTH}
    model_args = {} if full_size else tiny | {"depth": 1, "num_heads": 2}
    side = model_args.get("img_size", 224)
    model = timm.create_model("vit_base_patch16_224", num_classes=10, **model_args)
    preprocessing = {"input_size": [3, side, side], "interpolation": "bicubic", "crop_pct": 0.9}
    return _write(folder, model, "vit_base_patch16_224", model_args, **preprocessing)


def _write(folder, model, architecture, model_args, **preprocessing) -> str:
    from safetensors.torch import save_file

    config = {
        "architecture": architecture,
        "model_args": model_args,
        "pretrained_cfg": {"tag": "tiny", "mean": [0.5] * 3, "std": [0.25] * 3, **preprocessing},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), folder / "model.safetensors")
    return f"timm:local-dir:{folder}"
