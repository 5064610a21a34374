"""Finds every file that decides an open_clip model's output.

Only `MODEL:TAG` imports open_clip, and with it torch, for its list of published weights.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError, field_validator
from safetensors import SafetensorError, safe_open

from primprep.hub import hub_file
from primprep.vision.weights import WeightsFile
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
_VOCABULARY_FILES = (
    "tokenizer.json",
    "vocab.txt",
    "vocab.json",
    "spiece.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
)
_TOKENIZER_FILES = (
    *_VOCABULARY_FILES,
    "merges.txt",
    "added_tokens.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
    "config.json",
)
_PREPROCESSING_KEYS = ("mean", "std", "interpolation", "resize_mode", "fill_color")

# A folder, or the name of a repository on the hub.
Place = Path | str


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


@dataclass(frozen=True)
class ClipFiles:
    """`text_files` are those that `transformers` reads, by their names in a local-dir folder."""

    name: str
    config: ClipConfig
    weights: WeightsFile
    text_files: dict[str, WeightsFile]


def find_files(argument: str) -> ClipFiles:
    scheme, _, rest = (argument or f"{DEFAULT_MODEL}:{DEFAULT_TAG}").partition(":")
    if not rest:
        raise PrimError(
            f"--scorer clip:{argument} names no weights. Write clip:MODEL:TAG, as in "
            "clip:ViT-B-16:openai, or clip:hf-hub:REPOSITORY."
        )
    if scheme == "local-dir":
        folder = Path(rest).expanduser()
        names = (*WEIGHTS_FILES, *_OTHER_WEIGHTS_FILES)
        return _gather(scheme, _read_config(folder), folder, names)
    if scheme == "hf-hub":
        return _gather(argument, _read_config(rest), rest, WEIGHTS_FILES)
    if (scheme, rest) == (DEFAULT_MODEL, DEFAULT_TAG):
        return _gather(f"{scheme}:{rest}", default_config(), DEFAULT_REPOSITORY, WEIGHTS_FILES)
    return _gather(argument, *look_up(scheme.replace("/", "-"), rest))


def default_config() -> ClipConfig:
    """Read from open_clip's own files. Its default preprocessing is OpenAI's."""
    name = f"open_clip/model_configs/{DEFAULT_MODEL}.json"
    return ClipConfig(
        model_cfg=json.loads(distribution("open-clip-torch").locate_file(name).read_text())
    )


def look_up(model: str, tag: str) -> tuple[ClipConfig, str, Sequence[str]]:
    """The configuration of published weights, their repository, and their file's names there."""
    import open_clip

    published = open_clip.get_pretrained_cfg(model, tag)
    if not published:
        tags = open_clip.list_pretrained_tags_by_model(model)
        hint = f"Its tags are {', '.join(tags)}" if tags else "See open_clip.list_pretrained()"
        raise PrimError(f"open_clip has no weights {tag!r} for a model {model!r}. {hint}.")
    architecture = open_clip.get_model_config(model)
    if not published.get("hf_hub") or "vision_cfg" not in architecture:
        raise PrimError(f"{model}:{tag} is not an image and text model on the Hugging Face hub.")
    # The activation belongs to the weights, but open_clip goes by the model's name and only warns.
    if published.get("quick_gelu"):
        architecture["quick_gelu"] = True
    preprocessing = {key: published[key] for key in _PREPROCESSING_KEYS if key in published}
    repository, _, name = published["hf_hub"].rpartition("/")
    names = (str(Path(name).with_suffix(".safetensors")), name) if name else WEIGHTS_FILES
    return ClipConfig(model_cfg=architecture, preprocess_cfg=preprocessing), repository, names


def _gather(name: str, config: ClipConfig, place: Place, weights_names: Sequence[str]) -> ClipFiles:
    text_files = _text_files(config, place)  # First, as the weights can take minutes to fetch.
    weights = _require(place, weights_names)
    if weights.suffix == ".safetensors":
        _check_header(weights)
    # These two can be paths, which no record may hold. Their files' digests stand for them.
    for key in config.text.keys() & {"hf_tokenizer_name", "hf_model_name"}:
        config.text[key] = config.text[key] and "."
    return ClipFiles(name, config, WeightsFile.at(weights), text_files)


def _text_files(config: ClipConfig, place: Place) -> dict[str, WeightsFile]:
    """Left to itself, open_clip would fetch these in every worker, and record them nowhere."""
    if config.text.get("tokenizer_type"):
        raise PrimError(f"The {config.text['tokenizer_type']} tokenizer is not supported.")
    tokenizer, tower = config.text.get("hf_tokenizer_name"), config.text.get("hf_model_name")
    if (tokenizer or tower) and find_spec("transformers") is None:
        raise PrimError("This model's text side needs `pip install transformers sentencepiece`.")
    paths: dict[str, Path | None] = {}
    if tokenizer:
        # As in open_clip, a local folder brings its own tokenizer, whatever its config names.
        source = place if isinstance(place, Path) else tokenizer
        _require(source, _VOCABULARY_FILES)
        paths = {name: _locate(source, name) for name in _TOKENIZER_FILES}
    if tower:
        source = Path(tower) if Path(tower).is_dir() else tower
        paths[f"{TEXT_TOWER_FOLDER}/config.json"] = _require(source, ["config.json"])
    return {name: WeightsFile.at(path) for name, path in paths.items() if path}


def _read_config(place: Place) -> ClipConfig:
    path = _require(place, [CONFIG_FILE])
    try:
        return ClipConfig.model_validate_json(path.read_bytes())
    except OSError as error:
        reason = error.strerror
    except ValidationError as error:
        first = error.errors()[0]
        reason = " ".join([*map(str, first["loc"]), first["msg"].lower()])
    raise PrimError(f"{path} is not an open_clip model's configuration: {reason}.")


def _check_header(weights: Path) -> None:
    """Catches a cut download, or a Git LFS pointer, before any worker starts."""
    try:
        safe_open(weights, framework="numpy")
    except (SafetensorError, OSError) as error:
        raise PrimError(f"Cannot read the weights {weights}: {error}.") from error


def _require(place: Place, names: Sequence[str]) -> Path:
    for name in names:
        if path := _locate(place, name):
            return path
    where = f"{place} on the Hugging Face hub" if isinstance(place, str) else place
    raise PrimError(f"Found no {' or '.join(names[:2])} in {where}.")


def _locate(place: Place, name: str) -> Path | None:
    if isinstance(place, str):
        return hub_file(place, name)
    return place / name if (place / name).is_file() else None
