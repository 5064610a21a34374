"""Untrained CLIP models in the layouts of open_clip and transformers, for offline tests."""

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
    """Write the model, and return its `scorer=`."""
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


def write_tokenizer(folder: Path) -> None:
    """Of a few words. A text ends with token 1, which also pads."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    words = ["<unk>", "</s>", "a", "ball", "cube", "red", "green"]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", None, [("</s>", 1)])
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="</s>", pad_token="</s>", unk_token="<unk>"
    ).save_pretrained(folder)


def write_transformers_clip(folder: Path, model_type: str, full_size: bool = False) -> str:
    """`model_type` is clip or siglip. Returns its `scorer=`."""
    import transformers as hf

    tower = {"hidden_size": TINY_CLIP_WIDTH, "intermediate_size": 32}
    tower = {} if full_size else tower | {"num_attention_heads": 2, "num_hidden_layers": 1}
    vision = tower and tower | {"image_size": 32, "patch_size": 8}
    text = tower | {"vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    config = hf.AutoConfig.for_model(model_type, text_config=text, vision_config=vision)
    hf.AutoModel.from_config(config).save_pretrained(folder)
    square = dict.fromkeys(("height", "width"), config.vision_config.image_size)
    if model_type == "clip":
        processor = hf.CLIPImageProcessor(size={"shortest_edge": square["width"]}, crop_size=square)
    else:
        processor = hf.SiglipImageProcessor(size=square)
    processor.save_pretrained(folder)
    write_tokenizer(folder)
    return f"clip:local-dir:{folder}"
