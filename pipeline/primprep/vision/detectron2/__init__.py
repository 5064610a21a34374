"""Detectron2's Faster R-CNN, as a feature model and as a detector.

Chosen as detectron2, detectron2:ZOO_NAME or detectron2:CONFIG.yaml.
"""

import json
import re
from collections.abc import Iterable
from functools import partial, reduce
from importlib import import_module
from operator import getitem
from pathlib import Path
from typing import IO, Any

from primprep.engine.backend import Backend, library_versions
from primprep.precision import settle_precision
from primprep.vision.detectron2.zoo import fetch_zoo_weights, find_zoo_config
from primprep.vision.regions import PREPROCESSING_VERSION, Detector, RegionExtractor, Sizing
from primschema._shared.pretrained.files import WeightsFile
from primschema.errors import PrimError
from primschema.manifest import ModelRecord

DEFAULT_MODEL = "COCO-Detection/faster_rcnn_R_101_C4_3x"
COCO_CAVEAT = (
    "The region model's configuration names COCO images as its training set. Detectron2's COCO "
    "weights were trained on most of CompCOCO's test images, with their boxes and categories."
)
VISUAL_GENOME_CAVEAT = (
    "The region model's configuration names Visual Genome images as its training set. Visual "
    "Genome shares images with COCO and GQA, so the model may have been trained on test images."
)
UNNAMED_CAVEAT = (
    "Detectron2 has no class names for the detector's training set, so detections are named by "
    "number and match no key word."
)

# LVIS uses COCO's images, and GQA uses Visual Genome's.
_TRAINING_SETS = {
    COCO_CAVEAT: re.compile(r"coco|lvis"),
    VISUAL_GENOME_CAVEAT: re.compile(r"visual.?genome|gqa|(?<![a-z])vg(?![a-z])"),
}

# Workers build the model from these keys alone, so the record holds all that affects its output.
_FEATURE_KEYS = (
    "INPUT.FORMAT",
    "INPUT.MIN_SIZE_TEST",
    "INPUT.MAX_SIZE_TEST",
    "MODEL.PIXEL_MEAN",
    "MODEL.PIXEL_STD",
    "MODEL.BACKBONE.NAME",
    "MODEL.RESNETS",
    "MODEL.FPN",
    "MODEL.ROI_HEADS.NAME",
    "MODEL.ROI_HEADS.IN_FEATURES",
    "MODEL.ROI_BOX_HEAD",
)
_DETECTION_KEYS = (
    "MODEL.ANCHOR_GENERATOR",
    "MODEL.PROPOSAL_GENERATOR",
    "MODEL.RPN",
    "MODEL.ROI_HEADS.NUM_CLASSES",
    "MODEL.ROI_HEADS.SCORE_THRESH_TEST",
    "MODEL.ROI_HEADS.NMS_THRESH_TEST",
)
_SUPPORTED = {
    "INPUT.FORMAT": ("BGR", "RGB"),
    "MODEL.META_ARCHITECTURE": ("GeneralizedRCNN", "PanopticFPN"),
    "MODEL.BACKBONE.NAME": ("build_resnet_backbone", "build_resnet_fpn_backbone"),
    "MODEL.RESNETS.DEFORM_ON_PER_STAGE": ([False] * 4,),
    "MODEL.ROI_HEADS.NAME": ("Res5ROIHeads", "StandardROIHeads"),
    "MODEL.ROI_BOX_HEAD.POOLER_TYPE": ("ROIAlignV2", "ROIAlign", "ROIPool"),
}


def find_detectron2(argument: str, weights: str | None, precision: str) -> Backend[RegionExtractor]:
    config, checkpoint = _find_model(argument, weights)
    settings = _settings(config, _FEATURE_KEYS)
    record = _record(config, checkpoint, precision, {"config": settings})
    return Backend(record, partial(_load, settings, checkpoint, record.precision), uses_gpu=True)


def find_detectron2_detector(
    argument: str, weights: str | None, precision: str, max_boxes: int
) -> Backend[Detector]:
    config, checkpoint = _find_model(argument, weights)
    if (proposer := config.MODEL.PROPOSAL_GENERATOR.NAME) != "RPN":
        raise PrimError(
            f"`regions='detectron2:{argument}'` takes its proposals from {proposer}, and detection "
            "needs an RPN. Pass `regions='detectron2'` for a Faster R-CNN."
        )
    settings = _settings(config, _FEATURE_KEYS + _DETECTION_KEYS)
    settings["TEST.DETECTIONS_PER_IMAGE"] = max_boxes
    known = _class_names(config)
    names = known or [f"#{index}" for index in range(config.MODEL.ROI_HEADS.NUM_CLASSES)]
    options = {"config": settings, "classes": names}
    record = _record(config, checkpoint, precision, options, [] if known else [UNNAMED_CAVEAT])
    load = partial(_load_detector, settings, names, checkpoint, record.precision)
    return Backend(record, load, uses_gpu=True)


def training_caveats(datasets: Iterable[str]) -> list[str]:
    """The warnings about test images that apply to a model trained on these datasets."""
    names = " ".join(datasets).lower()
    return [caveat for caveat, pattern in _TRAINING_SETS.items() if pattern.search(names)]


def _find_model(argument: str, weights: str | None) -> tuple[Any, WeightsFile]:
    _import_detectron2()
    own_config = Path(argument).expanduser()
    if own_config.is_file():
        config = _read_config(own_config)
        path = _existing(weights) if weights else _weights_named_in(config, own_config)
    else:
        zoo_name, zoo_config = find_zoo_config(argument or DEFAULT_MODEL)
        config = _read_config(zoo_config)
        path = _existing(weights) if weights else fetch_zoo_weights(zoo_name)
    return config, WeightsFile.at(path)


def _settings(config: Any, keys: Iterable[str]) -> dict[str, Any]:
    return {key: json.loads(json.dumps(_lookup(config, key))) for key in keys}


def _record(
    config: Any,
    checkpoint: WeightsFile,
    precision: str,
    options: dict[str, Any],
    caveats: Iterable[str] = (),
) -> ModelRecord:
    libraries = library_versions("pillow", "torch", "torchvision")
    return ModelRecord(
        name=f"detectron2:{_short_name(config)}",
        weights_sha256=checkpoint.sha256,
        options={**options, "preprocessing_version": PREPROCESSING_VERSION},
        libraries={"detectron2": _import_detectron2(), **libraries},
        precision=settle_precision(precision, checkpoint.sha256),
        caveats=[*training_caveats(config.DATASETS.TRAIN), *caveats],
    )


def _class_names(config: Any) -> list[str] | None:
    """The training set's class names, if Detectron2 knows them and their number is the model's."""
    from detectron2.data import MetadataCatalog

    for dataset in config.DATASETS.TRAIN:
        names = MetadataCatalog.get(dataset).get("thing_classes", [])
        if len(names) == config.MODEL.ROI_HEADS.NUM_CLASSES:
            return list(names)
    return None


def _load(
    settings: dict[str, Any], checkpoint: WeightsFile, precision: str, device: str
) -> RegionExtractor:
    _import_detectron2()  # A remote worker may lack it.
    from primprep.vision.detectron2.network import FasterRCNN
    from primprep.vision.inference.extractor import BatchedExtractor

    network = FasterRCNN(settings, checkpoint.verified_path())
    return BatchedExtractor(network, _sizing(settings), device, precision)


def _load_detector(
    settings: dict[str, Any], names: list[str], checkpoint: WeightsFile, precision: str, device: str
) -> Detector:
    _import_detectron2()
    from primprep.vision.detectron2.detector import BatchedDetector
    from primprep.vision.detectron2.network import FasterRCNN

    network = FasterRCNN(settings, checkpoint.verified_path(), detects=True)
    return BatchedDetector(network, names, _sizing(settings), device, precision)


def _sizing(settings: dict[str, Any]) -> Sizing:
    return Sizing(settings["INPUT.MIN_SIZE_TEST"], settings["INPUT.MAX_SIZE_TEST"], enlarge=True)


def _import_detectron2() -> str:
    try:
        return str(import_module("detectron2").__version__)
    except ImportError as error:
        raise PrimError(
            f"`regions='detectron2'` needs Detectron2, which cannot be imported ({error}). Run "
            "`make install-detectron2` and use .conda/detectron2/bin/primprep (docs/backends.md "
            "has other ways), or pass `regions='timm'`."
        ) from error


def _read_config(path: Path) -> Any:
    from detectron2.config import CfgNode, get_cfg
    from detectron2.utils.file_io import PathManager

    PathManager.set_logging(False)  # iopath's telemetry prints a traceback on first use.

    class LocalConfig(CfgNode):  # type: ignore[misc]
        # Detectron2 opens files through iopath, which would fetch a _BASE_ that is a URL.
        @classmethod
        def _open_cfg(cls, filename: str) -> IO[bytes]:
            return Path(filename).open("rb")

    config = LocalConfig(get_cfg())
    try:
        # Detectron2's default is to run the Python that a YAML tag holds.
        config.merge_from_file(str(path), allow_unsafe=False)
    except Exception as error:  # YAML, yacs and Detectron2 each raise their own, or assert.
        raise PrimError(
            f"{path} cannot be read as a Detectron2 configuration: {' '.join(str(error).split())}. "
            "`regions='detectron2:CONFIG.yaml'` takes plain YAML with Detectron2's own keys."
        ) from error
    for key, supported in _SUPPORTED.items():
        if (value := _lookup(config, key)) not in supported:
            raise PrimError(
                f"{path} sets {key} to {value}, and region features need "
                f"{' or '.join(map(str, supported))}. Pass `regions='detectron2'` for a Faster "
                "R-CNN."
            )
    return config


def _lookup(config: Any, key: str) -> Any:
    return reduce(getitem, key.split("."), config)


def _short_name(config: Any) -> str:
    """The architecture's usual name, such as R101-C4 or X101-FPN."""
    model = config.MODEL
    trunk = f"{'X' if model.RESNETS.NUM_GROUPS > 1 else 'R'}{model.RESNETS.DEPTH}"
    if model.ROI_HEADS.NAME == "Res5ROIHeads":
        return f"{trunk}-C4"
    if model.BACKBONE.NAME == "build_resnet_fpn_backbone":
        return f"{trunk}-FPN"
    return f"{trunk}-DC5" if model.RESNETS.RES5_DILATION > 1 else f"{trunk}-C5"


def _existing(weights: str) -> Path:
    path = Path(weights).expanduser()
    if not path.is_file():
        raise PrimError(f"`region_weights='{weights}'`: there is no such file. Give a local file.")
    return path


def _weights_named_in(config: Any, config_path: Path) -> Path:
    """The local file that MODEL.WEIGHTS names.

    A URL is refused, because it nearly always names the weights that training started from.
    """
    named = Path(config.MODEL.WEIGHTS).expanduser()
    for path in (config_path.parent / named, named):
        if path.is_file():
            return path
    raise PrimError(
        f"MODEL.WEIGHTS in {config_path} ({config.MODEL.WEIGHTS!r}) is not a local file. "
        "Give the trained checkpoint with `region_weights='FILE'`."
    )
