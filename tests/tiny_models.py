"""Small seeded models, in the layouts that the real ones come in, for tests that run offline."""

import json
from pathlib import Path

TINY_RESNET_WIDTH = 32


def write_tiny_resnet(folder: Path, architecture: str = "resnet18", seed: int = 0, **more) -> str:
    """Write an untrained timm ResNet whose features tell colours apart; return its --regions."""
    import timm
    import torch
    from safetensors.torch import save_file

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
    config = {
        "architecture": architecture,
        "model_args": model_args,
        "pretrained_cfg": {"tag": "tiny", "mean": [0.5] * 3, "std": [0.25] * 3},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), folder / "model.safetensors")
    return f"timm:local-dir:{folder}"
