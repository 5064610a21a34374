"""Builds an open_clip model from the files that were digested, and from nothing else."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import open_clip
from PIL.Image import Image
from torch import Tensor

from primprep.scoring.clip_files import (
    CONFIG_FILE,
    TEXT_TOWER_FOLDER,
    WEIGHTS_FILES,
    ClipConfig,
    ClipFiles,
)
from primprep.scoring.clip_shortcuts import take_shortcuts
from primschema.errors import PrimError

# Settings that leave a text tower as OpenAI's is: causal, and pooled at the end-of-text token.
_PLAIN_TEXT_SETTINGS = {"context_length", "vocab_size", "width", "heads", "layers", "mlp_ratio"}


class LoadedClip(NamedTuple):
    model: Any
    preprocess: Callable[[Image], Tensor]
    tokenizer: Any
    width: int
    ignores_padding: bool


def load_clip(files: ClipFiles) -> LoadedClip:
    plain = ignores_padding(files.config)
    with TemporaryDirectory() as folder:
        _lay_out(files, Path(folder))
        try:
            # Only the "custom" arrangement of the same text tower accepts short rows of tokens.
            model, _, preprocess = open_clip.create_model_and_transforms(
                f"local-dir:{folder}", require_pretrained=True, force_custom_text=plain
            )
            tokenizer = open_clip.get_tokenizer(f"local-dir:{folder}")
        except MemoryError:
            raise
        except Exception as error:  # Of torch, timm, transformers or open_clip.
            reason = " ".join(str(error).split())[:300]
            raise PrimError(
                f"open_clip cannot load {files.weights.path} ({reason}). Check that the weights "
                f"and {CONFIG_FILE} are of the same model."
            ) from error
    take_shortcuts(model)
    width = files.config.model_cfg["embed_dim"]
    return LoadedClip(model.eval(), preprocess, tokenizer, width, plain)


def ignores_padding(config: ClipConfig) -> bool:
    """Whether padding can be cut off. SigLIP attends to it, and pools at its last position."""
    return config.text.keys() <= _PLAIN_TEXT_SETTINGS and "multimodal_cfg" not in config.model_cfg


def _lay_out(files: ClipFiles, folder: Path) -> None:
    """Link the files into open_clip's local-dir layout, from which it fetches nothing."""
    config = files.config.model_copy(deep=True)
    if config.text.get("hf_model_name"):
        config.text["hf_model_name"] = str(folder / TEXT_TOWER_FOLDER)
    # A training setting, under which an over-long text loses tokens at random.
    config.text.get("tokenizer_kwargs", {}).pop("reduction_mask", None)
    (folder / CONFIG_FILE).write_text(config.model_dump_json())

    safe_name, pickled_name = WEIGHTS_FILES
    weights_name = safe_name if files.weights.path.suffix == ".safetensors" else pickled_name
    for name, file in {weights_name: files.weights, **files.text_files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).symlink_to(file.verified_path())
