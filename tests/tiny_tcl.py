"""Seeded TCL checkpoints in the published layouts, written without the code that reads them."""

import string
from pathlib import Path

WORDS = ["a", "the", "person", "red", "green", "blue", "square", "circle", "moves", "left", "door"]
_CHARACTERS = string.ascii_lowercase + string.digits
VOCABULARY = [
    *["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
    *dict.fromkeys([*WORDS, *_CHARACTERS]),
    *(f"##{character}" for character in _CHARACTERS),
]


def tcl_state(
    *,
    stage="pretraining",
    image_side=32,
    width=128,
    mlp_width=96,
    vision_layers=2,
    text_layers=4,
    vocabulary=None,
    positions=64,
    seed=0,
):
    """The tensors that TCL saves after a `stage`: pretraining, retrieval or entailment.

    Weights keep the signal's scale and no norm is the identity, so every tensor moves the scores.
    """
    import torch

    generator = torch.Generator().manual_seed(seed)
    state = {}

    def draw(name, *shape, std=1.0, mean=0.0):
        state[name] = torch.empty(shape).normal_(mean, std, generator=generator)

    def linear(name, inputs=width, outputs=width):
        draw(f"{name}.weight", outputs, inputs, std=inputs**-0.5)
        draw(f"{name}.bias", outputs, std=0.1)

    def norm(name):
        draw(f"{name}.weight", width, std=0.1, mean=1)
        draw(f"{name}.bias", width, std=0.1)

    draw("visual_encoder.cls_token", 1, 1, width)
    draw("visual_encoder.pos_embed", 1, 1 + (image_side // 16) ** 2, width, std=0.5)
    draw("visual_encoder.patch_embed.proj.weight", width, 3, 16, 16, std=768**-0.5)
    draw("visual_encoder.patch_embed.proj.bias", width, std=0.1)
    for index in range(vision_layers):
        block = f"visual_encoder.blocks.{index}"
        norm(f"{block}.norm1")
        linear(f"{block}.attn.qkv", outputs=3 * width)
        linear(f"{block}.attn.proj")
        norm(f"{block}.norm2")
        linear(f"{block}.mlp.fc1", outputs=mlp_width)
        linear(f"{block}.mlp.fc2", inputs=mlp_width)
    norm("visual_encoder.norm")

    bert = "text_encoder.bert" if stage == "pretraining" else "text_encoder"
    tables = {"word": vocabulary or len(VOCABULARY), "position": positions, "token_type": 2}
    for table, rows in tables.items():
        draw(f"{bert}.embeddings.{table}_embeddings.weight", rows, width)
    norm(f"{bert}.embeddings.LayerNorm")
    state[f"{bert}.embeddings.position_ids"] = torch.arange(positions)[None]
    for index in range(text_layers):
        layer = f"{bert}.encoder.layer.{index}"
        for attention in ["attention", "crossattention"][: 1 + (index >= text_layers // 2)]:
            for part in ("self.query", "self.key", "self.value", "output.dense"):
                linear(f"{layer}.{attention}.{part}")
            norm(f"{layer}.{attention}.output.LayerNorm")
        linear(f"{layer}.intermediate.dense", outputs=mlp_width)
        linear(f"{layer}.output.dense", inputs=mlp_width)
        norm(f"{layer}.output.LayerNorm")

    if stage == "entailment":
        linear("cls_head.0")
        linear("cls_head.2", outputs=3)
    else:
        linear("itm_head", outputs=2)
        for modality in ("vision", "text"):
            linear(f"{modality}_proj", outputs=8)
        draw("temp")
        draw("image_queue", 8, 16)
    if stage == "pretraining":
        linear("text_encoder.cls.predictions.transform.dense")
    norm("visual_encoder_m.norm")
    norm(f"{bert.replace('text_encoder', 'text_encoder_m')}.embeddings.LayerNorm")
    return state


def write_tiny_tcl(folder: Path, state=None) -> str:
    """Write an untrained checkpoint.pth and its vocab.txt, and return their `scorer=`."""
    import torch

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    content = {
        "model": tcl_state() if state is None else state,
        "optimizer": {"state": {}, "param_groups": [{"lr": 1e-4, "betas": (0.9, 0.999)}]},
        "config": {"bert_config": "configs/config_bert.json"},
        "epoch": 29,
    }
    torch.save(content, folder / "checkpoint.pth")
    return f"tcl:{folder / 'checkpoint.pth'}"
