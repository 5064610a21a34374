"""Finds the files of a CLIP or SigLIP model in the layout of transformers."""

from typing import Literal

from pydantic import BaseModel

from primschema._shared.pretrained.clip.files import (
    ClipFiles,
    Place,
    find_tokenizer,
    find_weights,
    require,
)
from primschema._shared.pretrained.files import WeightsFile, read_config

CONFIG_FILE = "config.json"
WEIGHTS_FILES = ("model.safetensors", "pytorch_model.bin")
# Suggested when a name is mistyped. Any repository in this layout works.
REPOSITORIES = (
    *(f"openai/clip-vit-{size}" for size in ("base-patch32", "base-patch16", "large-patch14")),
    *(f"google/siglip-{size}" for size in ("base-patch16-224", "so400m-patch14-384")),
)

# Since version 5, transformers saves a processor's settings in processor_config.json.
_PREPROCESSING_FILES = ("preprocessor_config.json", "processor_config.json")


class _Tower(BaseModel):
    hidden_size: int = 768


class _Config(BaseModel):
    """What is needed of config.json before the model is loaded, with transformers' defaults."""

    model_type: Literal["clip", "siglip"]
    projection_dim: int = 512
    vision_config: _Tower = _Tower()

    model_config = {"protected_namespaces": ()}


def find_in(place: Place, name: str) -> ClipFiles:
    path = require(place, [CONFIG_FILE])
    config = read_config(path, _Config, "a CLIP or SigLIP model")
    preprocessing = require(place, _PREPROCESSING_FILES)
    others = find_tokenizer(place) | {preprocessing.name: WeightsFile.at(preprocessing)}
    is_clip = config.model_type == "clip"
    return ClipFiles(
        name=name,
        layout="transformers",
        config={"model_type": config.model_type},
        width=config.projection_dim if is_clip else config.vision_config.hidden_size,
        weights=find_weights(place, WEIGHTS_FILES),
        others=others,
        libraries=("transformers",),
    )
