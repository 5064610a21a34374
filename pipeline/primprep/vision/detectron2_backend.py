"""`--regions detectron2[:ZOO_NAME|CONFIG.yaml]`: finds a Faster R-CNN's settings and weights."""

import json
from functools import partial, reduce
from importlib import import_module
from operator import getitem
from pathlib import Path
from typing import IO, Any

from primprep.backend import Backend, library_versions
from primprep.vision.detectron2_zoo import fetch_zoo_weights, find_zoo_config
from primprep.vision.regions import PREPROCESSING_VERSION, RegionExtractor, Sizing
from primprep.vision.weights import WeightsFile
from primschema.errors import PrimError
from primschema.manifest import ModelRecord

DEFAULT_MODEL = "COCO-Detection/faster_rcnn_R_101_C4_3x"
COCO_CAVEAT = (
    "The region model's configuration names COCO images as its training set. Detectron2's COCO "
    "weights were trained on most of CompCOCO's test images, with their boxes and categories."
)

# A worker builds its model from these alone, so nothing left out of the record can change it.
_DECISIVE_KEYS = (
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
_SUPPORTED = {
    "INPUT.FORMAT": ("BGR", "RGB"),
    "MODEL.META_ARCHITECTURE": ("GeneralizedRCNN", "PanopticFPN"),
    "MODEL.BACKBONE.NAME": ("build_resnet_backbone", "build_resnet_fpn_backbone"),
    "MODEL.RESNETS.DEFORM_ON_PER_STAGE": ([False] * 4,),
    "MODEL.ROI_HEADS.NAME": ("Res5ROIHeads", "StandardROIHeads"),
    "MODEL.ROI_BOX_HEAD.POOLER_TYPE": ("ROIAlignV2", "ROIAlign", "ROIPool"),
}


def find_detectron2(argument: str, weights: str | None, precision: str) -> Backend[RegionExtractor]:
    version = _import_detectron2()
    own_config = Path(argument).expanduser()
    if own_config.is_file():
        config = _read_config(own_config)
        path = _existing(weights) if weights else _weights_named_in(config, own_config)
    else:
        zoo_name, zoo_config = find_zoo_config(argument or DEFAULT_MODEL)
        config = _read_config(zoo_config)
        path = _existing(weights) if weights else fetch_zoo_weights(zoo_name)

    checkpoint = WeightsFile.at(path)
    settings = json.loads(json.dumps({key: _lookup(config, key) for key in _DECISIVE_KEYS}))
    # LVIS annotates COCO's images.
    saw_coco = any("coco" in name or "lvis" in name for name in config.DATASETS.TRAIN)
    record = ModelRecord(
        name=f"detectron2:{_short_name(config)}",
        weights_sha256=checkpoint.sha256,
        options={"config": settings, "preprocessing_version": PREPROCESSING_VERSION},
        libraries={"detectron2": version, **library_versions("pillow", "torch", "torchvision")},
        precision=precision,
        caveats=[COCO_CAVEAT] if saw_coco else [],
    )
    return Backend(record, partial(_load, settings, checkpoint, precision), uses_gpu=True)


def _load(
    settings: dict[str, Any], checkpoint: WeightsFile, precision: str, device: str
) -> RegionExtractor:
    _import_detectron2()  # A remote worker may lack it.
    from primprep.vision.detectron2_network import FasterRCNN
    from primprep.vision.extractor import BatchedExtractor

    sizing = Sizing(settings["INPUT.MIN_SIZE_TEST"], settings["INPUT.MAX_SIZE_TEST"], enlarge=True)
    network = FasterRCNN(settings, checkpoint.verified_path())
    return BatchedExtractor(network, sizing, device, precision)


def _import_detectron2() -> str:
    try:
        return str(import_module("detectron2").__version__)
    except ImportError as error:
        raise PrimError(
            f"--regions detectron2 needs Detectron2, which cannot be imported ({error}). Run "
            "`make install-detectron2` and use .conda/detectron2/bin/primprep (docs/regions.md "
            "has other ways), or pass --regions timm."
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
            "--regions detectron2:CONFIG.yaml takes plain YAML with Detectron2's own keys."
        ) from error
    for key, supported in _SUPPORTED.items():
        if (value := _lookup(config, key)) not in supported:
            raise PrimError(
                f"{path} sets {key} to {value}, and region features need "
                f"{' or '.join(map(str, supported))}. Pass --regions detectron2 for a Faster R-CNN."
            )
    return config


def _lookup(config: Any, key: str) -> Any:
    return reduce(getitem, key.split("."), config)


def _short_name(config: Any) -> str:
    """Such as R101-C4 or X101-FPN."""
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
        raise PrimError(f"--region-weights {weights}: there is no such file. Give a local file.")
    return path


def _weights_named_in(config: Any, config_path: Path) -> Path:
    """MODEL.WEIGHTS, if local: a URL there is nearly always where training began, not its end."""
    named = Path(config.MODEL.WEIGHTS).expanduser()
    for path in (config_path.parent / named, named):
        if path.is_file():
            return path
    raise PrimError(
        f"MODEL.WEIGHTS in {config_path} ({config.MODEL.WEIGHTS!r}) is not a local file. "
        "Give the trained checkpoint with --region-weights FILE."
    )
