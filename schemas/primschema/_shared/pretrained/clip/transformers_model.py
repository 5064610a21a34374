"""Builds a CLIP or SigLIP model of transformers from the files that were digested."""

from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor, nn
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer
from transformers.utils import logging

from primschema._shared.pretrained.clip.files import ClipFiles
from primschema._shared.pretrained.clip.loaded import LoadedClip
from primschema._shared.pretrained.clip.transformers_files import WEIGHTS_FILES


class _Towers(nn.Module):
    """Gives a transformers model open_clip's methods, `encode_image` and `encode_text`."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def encode_image(self, pixels: Tensor) -> Tensor:
        rows: Tensor = self.model.get_image_features(pixel_values=pixels).pooler_output
        return rows

    def encode_text(self, tokens: Tensor) -> Tensor:
        # No attention mask: CLIP's tower is causal, and SigLIP was trained without one.
        rows: Tensor = self.model.get_text_features(input_ids=tokens).pooler_output
        return rows


def load_model(files: ClipFiles) -> LoadedClip:
    logging.disable_progress_bar()
    with files.linked(*WEIGHTS_FILES) as folder:
        model, report = AutoModel.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True
        )
        # transformers only warns of these, and leaves the missing ones random.
        for fault in ("missing", "unexpected"):
            if names := report[f"{fault}_keys"]:
                raise ValueError(f"{len(names)} {fault} tensors, such as {min(names)}")
        processor = AutoImageProcessor.from_pretrained(folder)
        tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="right")
    length = model.config.text_config.max_position_embeddings

    def preprocess(picture: Image) -> Tensor:
        pixels: Tensor = processor(picture, return_tensors="pt").pixel_values[0]
        return pixels

    def tokenize(texts: list[str]) -> Tensor:
        shape = {"padding": "max_length", "max_length": length, "truncation": True}
        tokens: Tensor = tokenizer(texts, return_tensors="pt", **shape).input_ids
        return tokens

    return LoadedClip(
        model=_Towers(model),
        width=files.width,
        preprocess=preprocess,
        keeps_centre=bool(processor.size.get("shortest_edge")),
        preprocessing=processor,
        tokenize=tokenize,
        count_tokens=lambda text: len(tokenizer.encode(text, verbose=False)),
        context_length=length,
        ignores_padding=model.config.model_type == "clip",
    )
