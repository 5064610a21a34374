"""Write a tuned model's folder, in the layout that the model came in."""

import shutil
from pathlib import Path

import safetensors.torch
from torch import Tensor

from primschema._shared.files import atomic_path
from primschema._shared.pretrained.clip import open_clip_files, transformers_files
from primschema._shared.pretrained.clip.files import ClipFiles
from primschema._shared.pretrained.clip.loaded import LoadedClip
from primschema._shared.pretrained.clip.open_clip_model import ignores_padding, write_config


def save_clip(clip: LoadedClip, files: ClipFiles, folder: Path) -> Path:
    """Write the model that was loaded from `files`, as it is now. Returns its file of weights."""
    for name, file in files.others.items():
        with atomic_path(folder / name) as partial:
            shutil.copyfile(file.verified_path(), partial)
    if files.layout == "transformers":
        weights = folder / transformers_files.WEIGHTS_FILES[0]
        _write_weights(clip.model.model.state_dict(), weights)
        return weights

    config = open_clip_files.ClipConfig.model_validate(files.config)
    tensors = clip.model.state_dict()
    if ignores_padding(config) and not config.model_cfg.get("custom_text"):
        # We build such a model as a CustomTextCLIP, but open_clip by itself builds a CLIP.
        tensors = {name.removeprefix("text."): tensor for name, tensor in tensors.items()}
    weights = folder / open_clip_files.WEIGHTS_FILES[0]
    _write_weights(tensors, weights)
    write_config(config, folder.resolve())
    return weights


def _write_weights(tensors: dict[str, Tensor], path: Path) -> None:
    on_cpu = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_path(path) as partial:
        # safetensors' save_file would leave a file that only its owner can read.
        partial.write_bytes(safetensors.torch.save(on_cpu, {"format": "pt"}))
