"""Untrained, seeded open_clip models in the local-dir layout, for tests that run offline."""

import json
from pathlib import Path

TINY_CLIP_WIDTH = 16


def tiny_clip_config() -> dict:
    return {
        "model_cfg": {
            "embed_dim": TINY_CLIP_WIDTH,
            "vision_cfg": {
                "image_size": 32,
                "patch_size": 8,
                "width": 32,
                "head_width": 16,
                "layers": 1,
            },
            "text_cfg": {"context_length": 32, "width": 16, "heads": 2, "layers": 1},
        }
    }


def write_tiny_clip(folder: Path, config: dict | None = None, seed: int = 0) -> str:
    """Write the model, and return its --scorer."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "open_clip_config.json").write_text(json.dumps(config or tiny_clip_config()))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = open_clip.create_model(
            f"local-dir:{folder}", load_weights=False, pretrained_text=False
        )
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    return f"clip:local-dir:{folder}"
