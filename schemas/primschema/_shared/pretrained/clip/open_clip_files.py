"""Finds the files of a model in open_clip's layout.

Only `MODEL:TAG` imports open_clip, and with it torch, for its list of published weights.
"""

import json
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from pydantic import BaseModel, field_validator

from primschema._shared.pretrained.clip.files import (
    ClipFiles,
    Place,
    find_tokenizer,
    find_weights,
    require,
)
from primschema._shared.pretrained.clip.transformers_files import REPOSITORIES
from primschema._shared.pretrained.files import WeightsFile, read_config
from primschema._shared.suggestions import suggestion
from primschema.errors import PrimError

DEFAULT_MODEL, DEFAULT_TAG = "ViT-B-32-quickgelu", "openai"
DEFAULT_REPOSITORY = "timm/vit_base_patch32_clip_224.openai"

CONFIG_FILE = "open_clip_config.json"
WEIGHTS_FILES = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
TEXT_TOWER_FOLDER = "text_tower"

# The further names that open_clip looks for in a folder, in its order.
_OTHER_WEIGHTS_FILES = (
    "open_clip_pytorch_model.safetensors",
    "open_clip_pytorch_model.pth",
    "model.safetensors",
    "pytorch_model.bin",
    "pytorch_model.pth",
    "model.pth",
)
# open_clip's defaults, which are OpenAI's. They give all names of a model the same record.
DEFAULT_PREPROCESSING = {
    "mean": (0.48145466, 0.4578275, 0.40821073),
    "std": (0.26862954, 0.26130258, 0.27577711),
    "interpolation": "bicubic",
    "resize_mode": "shortest",
    "fill_color": 0,
}


class ClipConfig(BaseModel):
    """open_clip_config.json."""

    model_cfg: dict[str, Any]
    preprocess_cfg: dict[str, Any] = {}

    model_config = {"protected_namespaces": ()}

    @field_validator("model_cfg")
    @classmethod
    def _has_both_towers(cls, model: dict[str, Any]) -> dict[str, Any]:
        towers = model.get("vision_cfg"), _text_tower(model)
        if "embed_dim" not in model or not all(isinstance(tower, dict) for tower in towers):
            raise ValueError("it needs embed_dim, vision_cfg and text_cfg")
        return model

    @property
    def text(self) -> dict[str, Any]:
        tower: dict[str, Any] = _text_tower(self.model_cfg)
        return tower


def _text_tower(model: dict[str, Any]) -> Any:
    return model.get("text_cfg", model.get("multimodal_cfg"))  # MaMMUT has only the second.


def find_in(place: Place, name: str) -> ClipFiles:
    config = read_config(require(place, [CONFIG_FILE]), ClipConfig, "an open_clip model")
    others = _OTHER_WEIGHTS_FILES if isinstance(place, Path) else ()
    return _gather(name, config, place, (*WEIGHTS_FILES, *others))


def find_published(argument: str) -> ClipFiles:
    """`argument` is MODEL:TAG, or empty for the default."""
    default = f"{DEFAULT_MODEL}:{DEFAULT_TAG}"
    if argument in ("", default):
        return _gather(default, default_config(), DEFAULT_REPOSITORY, WEIGHTS_FILES)
    model, _, tag = argument.partition(":")
    if not tag:
        raise PrimError(
            f"clip:{argument} names no weights.{_nearest(argument)} Write clip:MODEL:TAG, "
            "clip:hf-hub:REPOSITORY or clip:local-dir:DIR."
        )
    return _gather(argument, *look_up(model.replace("/", "-"), tag))


def default_config() -> ClipConfig:
    """The default model's configuration, read from open_clip's files without importing it."""
    name = f"open_clip/model_configs/{DEFAULT_MODEL}.json"
    return ClipConfig(
        model_cfg=json.loads(distribution("open-clip-torch").locate_file(name).read_text())
    )


def published_repositories() -> set[str]:
    import open_clip

    configs = (open_clip.get_pretrained_cfg(*pair) for pair in open_clip.list_pretrained())
    return {config["hf_hub"].rpartition("/")[0] for config in configs if config.get("hf_hub")}


def _nearest(argument: str) -> str:
    """A suggestion for a name that lacks its tag or its scheme, or is mistyped."""
    import open_clip

    if argument and Path(argument).expanduser().is_dir():
        return f" Did you mean clip:local-dir:{argument}?"
    if tags := open_clip.list_pretrained_tags_by_model(argument.replace("/", "-")):
        return f" Did you mean clip:{argument.replace('/', '-')}:{tags[0]}?"
    repositories = sorted({*published_repositories(), *REPOSITORIES})
    names = [*open_clip.list_pretrained(as_str=True), *(f"hf-hub:{r}" for r in repositories)]
    return suggestion(argument, names, "clip:")


def look_up(model: str, tag: str) -> tuple[ClipConfig, str, Sequence[str]]:
    """The configuration of published weights, their repository, and their file's names there."""
    import open_clip

    published = open_clip.get_pretrained_cfg(model, tag)
    if not published:
        tags = open_clip.list_pretrained_tags_by_model(model)
        hint = f"Its tags are {', '.join(tags)}" if tags else "See open_clip.list_pretrained()"
        raise PrimError(
            f"open_clip has no weights {tag!r} for a model {model!r}."
            f"{_nearest(f'{model}:{tag}')} {hint}."
        )
    architecture = open_clip.get_model_config(model)
    if not published.get("hf_hub") or "vision_cfg" not in architecture:
        raise PrimError(f"{model}:{tag} is not an image and text model on the Hugging Face hub.")
    # Use the activation that the weights were trained with. On a mismatch, open_clip only warns.
    if published.get("quick_gelu"):
        architecture["quick_gelu"] = True
    preprocessing = {key: published[key] for key in DEFAULT_PREPROCESSING if key in published}
    repository, _, name = published["hf_hub"].rpartition("/")
    names = (str(Path(name).with_suffix(".safetensors")), name) if name else WEIGHTS_FILES
    return ClipConfig(model_cfg=architecture, preprocess_cfg=preprocessing), repository, names


def _gather(name: str, config: ClipConfig, place: Place, weights_names: Sequence[str]) -> ClipFiles:
    text_files = _text_files(config, place)
    # These two can be paths, which must stay out of the cache key. Their files are digested.
    for key in config.text.keys() & {"hf_tokenizer_name", "hf_model_name"}:
        config.text[key] = config.text[key] and "."
    config.preprocess_cfg = DEFAULT_PREPROCESSING | config.preprocess_cfg
    return ClipFiles(
        name=name,
        layout="open_clip",
        config=config.model_dump(mode="json"),
        width=config.model_cfg["embed_dim"],
        weights=find_weights(place, weights_names),
        others=text_files,
        libraries=("open-clip-torch", "timm", *(["transformers"] if text_files else [])),
    )


def _text_files(config: ClipConfig, place: Place) -> dict[str, WeightsFile]:
    """The files of the tokenizer and text tower, which open_clip would fetch in every worker."""
    if config.text.get("tokenizer_type"):
        raise PrimError(f"The {config.text['tokenizer_type']} tokenizer is not supported.")
    files: dict[str, WeightsFile] = {}
    if tokenizer := config.text.get("hf_tokenizer_name"):
        # As in open_clip, a local folder brings its own tokenizer, whatever its config names.
        files = find_tokenizer(place if isinstance(place, Path) else tokenizer)
    if tower := config.text.get("hf_model_name"):
        source = Path(tower) if Path(tower).is_dir() else tower
        files[f"{TEXT_TOWER_FOLDER}/config.json"] = WeightsFile.at(require(source, ["config.json"]))
    return files
