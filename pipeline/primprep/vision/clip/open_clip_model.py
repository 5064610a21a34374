"""Builds an open_clip model from the files that were digested, and from nothing else."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import open_clip

from primprep.vision.clip.encoder import ClipModel
from primprep.vision.clip.files import ClipFiles
from primprep.vision.clip.open_clip_files import (
    CONFIG_FILE,
    TEXT_TOWER_FOLDER,
    WEIGHTS_FILES,
    ClipConfig,
)
from primprep.vision.clip.shortcuts import take_shortcuts
from primprep.vision.inference.resampling import Resampler

# A text tower with only these settings is like OpenAI's: causal, and pooled at the end of the text.
_PLAIN_TEXT_SETTINGS = {"context_length", "vocab_size", "width", "heads", "layers", "mlp_ratio"}


def load_model(files: ClipFiles) -> ClipModel:
    config = ClipConfig.model_validate(files.config)
    plain = ignores_padding(config)
    with files.linked(*WEIGHTS_FILES) as folder:
        _write_config(config, folder)
        # CustomTextCLIP has the same text tower, and accepts fewer tokens than the context length.
        model, _, preprocess = open_clip.create_model_and_transforms(
            f"local-dir:{folder}", require_pretrained=True, force_custom_text=plain
        )
        tokenizer = open_clip.get_tokenizer(f"local-dir:{folder}")
    take_shortcuts(model)
    encode = partial(tokenizer.encode, add_special_tokens=True)
    return ClipModel(
        model=model,
        width=files.width,
        preprocess=preprocess,
        keeps_centre=model.visual.preprocess_cfg["resize_mode"] == "shortest",
        resampler=resampler_like(model.visual.preprocess_cfg),
        tokenize=tokenizer,
        count_tokens=lambda text: len(encode(text)),
        context_length=tokenizer.context_length,
        ignores_padding=plain,
    )


def ignores_padding(config: ClipConfig) -> bool:
    return config.text.keys() <= _PLAIN_TEXT_SETTINGS and "multimodal_cfg" not in config.model_cfg


def resampler_like(preprocessing: Mapping[str, Any]) -> Resampler | None:
    """The Resampler for a `preprocess_cfg`, or None unless it is square, bicubic and unpadded."""
    size, mode = preprocessing["size"], preprocessing["resize_mode"]
    height, width = (size, size) if isinstance(size, int) else size
    if height != width or mode == "longest" or preprocessing["interpolation"] == "bilinear":
        return None
    short_side = None if mode == "squash" else width
    return Resampler(width, short_side, preprocessing["mean"], preprocessing["std"])


def _write_config(config: ClipConfig, folder: Path) -> None:
    config = config.model_copy(deep=True)
    if config.text.get("hf_model_name"):
        config.text["hf_model_name"] = str(folder / TEXT_TOWER_FOLDER)
    # A training setting, under which an over-long text loses tokens at random.
    config.text.get("tokenizer_kwargs", {}).pop("reduction_mask", None)
    (folder / CONFIG_FILE).write_text(config.model_dump_json())
