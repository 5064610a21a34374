"""timm's models as feature models, from the model hub or a folder. Chosen as timm[:NAME|DIR].

A ResNet runs once on an image, and its regions are pooled. Any other model embeds each crop.
"""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from primprep.engine.backend import Backend, library_versions
from primprep.precision import settle_precision
from primprep.vision.regions import (
    PREPROCESSING_VERSION,
    Embedder,
    EmbedderBackend,
    RegionExtractor,
    Sizing,
)
from primprep.vision.timm.config import TimmConfig
from primschema._shared.pretrained.files import WeightsFile, read_config
from primschema._shared.pretrained.hub import HubError, hub_file
from primschema._shared.suggestions import suggestion
from primschema.errors import PrimError
from primschema.manifest import ModelRecord

DEFAULT_MODEL = "resnet50"
SIZING = Sizing(short_side=800, max_long_side=1333, enlarge=False)

# timm's own defaults, pinned so that finding these models in the cache does not import it.
DEFAULT_TAGS = {"resnet18": "a1_in1k", "resnet50": "a1_in1k", "resnet101": "a1h_in1k"}

_CONFIG_FILE = "config.json"
_WEIGHTS_FILES = ("model.safetensors", "pytorch_model.bin", "pytorch_model.pth", "model.pth")


def find_timm(argument: str, weights: str | None, precision: str) -> Backend[RegionExtractor]:
    if weights is not None:
        raise PrimError(
            "`region_weights=` is for `regions='detectron2'`. For timm, put the weights in a "
            f"folder with their {_CONFIG_FILE}, and pass `regions='timm:DIR'`."
        )
    folder = _model_folder(argument or DEFAULT_MODEL)
    remedy = (
        f"`regions='timm:DIR'` takes a folder with {_CONFIG_FILE} and {_WEIGHTS_FILES[0]}, as timm "
        "saves them."
    )
    config = read_config(folder / _CONFIG_FILE, TimmConfig, "a timm model", remedy)
    checkpoint = WeightsFile.at(_weights_path(folder))
    precision = settle_precision(precision, checkpoint.sha256)
    is_resnet = _is_resnet(config.architecture)
    record = ModelRecord(
        name="timm:" + ".".join(filter(None, [config.architecture, config.pretrained_cfg.tag])),
        weights_sha256=checkpoint.sha256,
        options={
            **config.model_dump(mode="json"),
            **({"sizing": asdict(SIZING)} if is_resnet else {}),
            "preprocessing_version": PREPROCESSING_VERSION,
        },
        libraries=library_versions("pillow", "timm", "torch", "torchvision"),
        precision=precision,
    )
    model = config, checkpoint, precision
    if is_resnet:
        return Backend(record, partial(_load_resnet, *model), uses_gpu=True)
    return EmbedderBackend(record, partial(_load_embedder, *model), uses_gpu=True)


def _load_embedder(
    config: TimmConfig, checkpoint: WeightsFile, precision: str, device: str
) -> Embedder:
    from primprep.vision.inference.embedding import BatchedEmbedder
    from primprep.vision.timm.embedding import load_model

    return BatchedEmbedder(load_model(config, checkpoint.verified_path()), device, precision)


def _load_resnet(
    config: TimmConfig, checkpoint: WeightsFile, precision: str, device: str
) -> RegionExtractor:
    from primprep.vision.inference.extractor import BatchedExtractor
    from primprep.vision.timm.network import TimmC4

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
    from timm.models import get_pretrained_cfg, list_pretrained

    try:
        pretraining = get_pretrained_cfg(name)
    except RuntimeError:  # An unknown tag.
        pretraining = None
    if pretraining is None or not pretraining.hf_hub_id:
        known = [each if "." in name else each.partition(".")[0] for each in list_pretrained()]
        raise PrimError(
            f"timm has no pretrained weights for {name}.{suggestion(name, known, 'timm:')} Pass a "
            "name from timm.list_pretrained(), or `regions='timm:DIR'` for weights of your own."
        )
    return str(pretraining.hf_hub_id)


def _is_resnet(architecture: str) -> bool:
    if architecture in DEFAULT_TAGS:
        return True
    from timm.models import is_model, is_model_in_modules

    if not is_model(architecture):
        raise PrimError(
            f"timm has no architecture {architecture!r}. Correct the model's {_CONFIG_FILE}, or "
            "upgrade timm."
        )
    return is_model_in_modules(architecture, ["resnet"])


def _download(repository: str) -> Path:
    remedy = (
        f"Copy its {_CONFIG_FILE} and {_WEIGHTS_FILES[0]} into a folder and pass "
        "`regions='timm:DIR'`, or pass `regions='none'` to build without features."
    )
    try:
        weights = hub_file(repository, _CONFIG_FILE) and hub_file(repository, _WEIGHTS_FILES[0])
    except HubError as error:
        raise HubError(f"{error} {remedy}") from error
    if not weights:
        raise HubError(f"Cannot fetch {repository}: the Hugging Face hub lacks it. {remedy}")
    return weights.parent


def _weights_path(folder: Path) -> Path:
    for name in _WEIGHTS_FILES:
        if (folder / name).is_file():
            return folder / name
    raise PrimError(
        f"{folder} holds no weights ({', '.join(_WEIGHTS_FILES)}). Add them, or pass "
        "`regions='timm'` to fetch pretrained ones."
    )
