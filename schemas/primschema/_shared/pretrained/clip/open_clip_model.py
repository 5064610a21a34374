"""Builds an open_clip model from the files that were digested, and from nothing else."""

from functools import partial
from pathlib import Path

import open_clip

from primschema._shared.pretrained.clip.files import ClipFiles
from primschema._shared.pretrained.clip.loaded import LoadedClip
from primschema._shared.pretrained.clip.open_clip_files import (
    CONFIG_FILE,
    TEXT_TOWER_FOLDER,
    WEIGHTS_FILES,
    ClipConfig,
)

# A text tower with only these settings is like OpenAI's: causal, and pooled at the end of the text.
_PLAIN_TEXT_SETTINGS = {"context_length", "vocab_size", "width", "heads", "layers", "mlp_ratio"}


def load_model(files: ClipFiles) -> LoadedClip:
    config = ClipConfig.model_validate(files.config)
    plain = ignores_padding(config)
    with files.linked(*WEIGHTS_FILES) as folder:
        write_config(config, folder)
        # CustomTextCLIP has the same text tower, and accepts fewer tokens than the context length.
        model, _, preprocess = open_clip.create_model_and_transforms(
            f"local-dir:{folder}", require_pretrained=True, force_custom_text=plain
        )
        tokenizer = open_clip.get_tokenizer(f"local-dir:{folder}")
    encode = partial(tokenizer.encode, add_special_tokens=True)
    return LoadedClip(
        model=model,
        width=files.width,
        preprocess=preprocess,
        keeps_centre=model.visual.preprocess_cfg["resize_mode"] == "shortest",
        preprocessing=model.visual.preprocess_cfg,
        tokenize=tokenizer,
        count_tokens=lambda text: len(encode(text)),
        context_length=tokenizer.context_length,
        ignores_padding=plain,
    )


def ignores_padding(config: ClipConfig) -> bool:
    return config.text.keys() <= _PLAIN_TEXT_SETTINGS and "multimodal_cfg" not in config.model_cfg


def write_config(config: ClipConfig, folder: Path) -> None:
    config = config.model_copy(deep=True)
    if config.text.get("hf_model_name"):
        config.text["hf_model_name"] = str(folder / TEXT_TOWER_FOLDER)
    # A training setting, under which an over-long text loses tokens at random.
    config.text.get("tokenizer_kwargs", {}).pop("reduction_mask", None)
    (folder / CONFIG_FILE).write_text(config.model_dump_json())
