"""`--regions timm[:NAME|DIR]`: finds an ImageNet ResNet, on the model hub or in a folder."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from pydantic import BaseModel, JsonValue, PositiveFloat, ValidationError

from primprep.backend import Backend, library_versions
from primprep.hub import hub_file
from primprep.vision.regions import PREPROCESSING_VERSION, RegionExtractor, Sizing
from primprep.vision.weights import WeightsFile
from primschema.errors import PrimError
from primschema.manifest import ModelRecord

DEFAULT_MODEL = "resnet50"
SIZING = Sizing(short_side=800, max_long_side=1333, enlarge=False)

# timm's own defaults, pinned so that finding these models in the cache does not import it.
DEFAULT_TAGS = {"resnet18": "a1_in1k", "resnet50": "a1_in1k", "resnet101": "a1h_in1k"}

_CONFIG_FILE = "config.json"
_WEIGHTS_FILES = ("model.safetensors", "pytorch_model.bin", "pytorch_model.pth", "model.pth")


class _Pretraining(BaseModel):
    tag: str | None = None
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class TimmConfig(BaseModel):
    """The part of timm's config.json that bears on the features."""

    architecture: str
    model_args: dict[str, JsonValue] = {}
    pretrained_cfg: _Pretraining

    model_config = {"protected_namespaces": ()}


def find_timm(argument: str, weights: str | None, precision: str) -> Backend[RegionExtractor]:
    if weights is not None:
        raise PrimError(
            "--region-weights is for --regions detectron2. For timm, put the weights in a folder "
            f"with their {_CONFIG_FILE}, and pass --regions timm:DIR."
        )
    folder = _model_folder(argument or DEFAULT_MODEL)
    config, checkpoint = _read_config(folder), WeightsFile.at(_weights_path(folder))
    record = ModelRecord(
        name="timm:" + ".".join(filter(None, [config.architecture, config.pretrained_cfg.tag])),
        weights_sha256=checkpoint.sha256,
        options={
            **config.model_dump(mode="json"),
            "sizing": asdict(SIZING),
            "preprocessing_version": PREPROCESSING_VERSION,
        },
        libraries=library_versions("pillow", "timm", "torch", "torchvision"),
        precision=precision,
    )
    return Backend(record, partial(_load, config, checkpoint, precision), uses_gpu=True)


def _load(
    config: TimmConfig, checkpoint: WeightsFile, precision: str, device: str
) -> RegionExtractor:
    from primprep.vision.extractor import BatchedExtractor
    from primprep.vision.timm_network import TimmC4

    network = TimmC4(config, checkpoint.verified_path())
    return BatchedExtractor(network, SIZING, device, precision)


def _model_folder(argument: str) -> Path:
    folder = Path(argument.removeprefix("local-dir:")).expanduser()
    if argument.startswith("local-dir:") or "/" in argument or (folder / _CONFIG_FILE).is_file():
        return folder
    name = f"{argument}.{DEFAULT_TAGS[argument]}" if argument in DEFAULT_TAGS else argument
    if folder_in_cache := _cached(f"timm/{name}"):
        return folder_in_cache
    repository = _repository(name)
    return _cached(repository) or _download(repository)


def _cached(repository: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(repository, _CONFIG_FILE)
    except ValueError:  # Not a valid name for a repository.
        return None
    if isinstance(config, str) and Path(config).with_name(_WEIGHTS_FILES[0]).is_file():
        return Path(config).parent
    return None


def _repository(name: str) -> str:
    from timm.models import get_pretrained_cfg

    require_resnet(name.partition(".")[0])
    try:
        pretraining = get_pretrained_cfg(name)
    except RuntimeError:  # An unknown tag.
        pretraining = None
    if pretraining is None or not pretraining.hf_hub_id:
        raise PrimError(
            f"timm has no pretrained weights for {name}. Pass --regions timm:{DEFAULT_MODEL}, or "
            "--regions timm:DIR for weights of your own."
        )
    return str(pretraining.hf_hub_id)


def require_resnet(architecture: str) -> None:
    from timm.models import is_model_in_modules

    if not is_model_in_modules(architecture, ["resnet"]):
        raise PrimError(
            f"{architecture!r} is not one of timm's ResNets, whose stages C4 features need. Pass "
            "--regions timm:resnet18, timm:resnet101 or another name from "
            "timm.list_models(module='resnet', pretrained=True), or timm:DIR for a model's folder."
        )


def _download(repository: str) -> Path:
    remedy = (
        f"Copy its {_CONFIG_FILE} and {_WEIGHTS_FILES[0]} into a folder and pass --regions "
        "timm:DIR, or pass --regions none to build without features."
    )
    try:
        weights = hub_file(repository, _CONFIG_FILE) and hub_file(repository, _WEIGHTS_FILES[0])
    except PrimError as error:
        raise PrimError(f"{error} {remedy}") from error
    if not weights:
        raise PrimError(f"Cannot fetch {repository}: the Hugging Face hub lacks it. {remedy}")
    return weights.parent


def _read_config(folder: Path) -> TimmConfig:
    path = folder / _CONFIG_FILE
    try:
        return TimmConfig.model_validate_json(path.read_bytes())
    except OSError as error:
        reason = error.strerror
    except ValidationError as error:
        first = error.errors()[0]
        reason = " ".join([*map(str, first["loc"]), first["msg"].lower()])
    raise PrimError(
        f"{path} is not a timm model's configuration: {reason}. --regions timm:DIR takes a folder "
        f"with {_CONFIG_FILE} and {_WEIGHTS_FILES[0]}, as timm saves them."
    )


def _weights_path(folder: Path) -> Path:
    for name in _WEIGHTS_FILES:
        if (folder / name).is_file():
            return folder / name
    raise PrimError(
        f"{folder} holds no weights ({', '.join(_WEIGHTS_FILES)}). Add them, or pass "
        "--regions timm to fetch pretrained ones."
    )
