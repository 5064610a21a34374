"""Detectron2's model zoo: its names, and downloading its weights."""

import warnings
from http.client import HTTPException
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from urllib.request import urlopen

from primschema._shared.console import progress
from primschema._shared.files import atomic_path
from primschema.errors import PrimError

_TIMEOUT_SECONDS = 10
_BLOCK_BYTES = 1 << 20


def find_zoo_config(name: str) -> tuple[str, Path]:
    """The full name and the file of a zoo configuration, whose folder and suffix are optional."""
    root = Path(_model_zoo().__file__).parent / "configs"
    configs = {path.relative_to(root).as_posix(): path for path in sorted(root.rglob("*.yaml"))}
    wanted = name.removesuffix(".yaml") + ".yaml"
    matches = [full for full in configs if wanted in (full, configs[full].name)]
    if len(matches) > 1:
        raise PrimError(f"`regions='detectron2:{name}'` is ambiguous. Choose {', '.join(matches)}.")
    if not matches:
        raise PrimError(
            f"`regions='detectron2:{name}'` is neither a file nor a model of Detectron2's zoo. "
            "Pass a name such as detectron2:COCO-Detection/faster_rcnn_R_50_FPN_3x, or "
            "detectron2:CONFIG.yaml with `region_weights='FILE'`."
        )
    return matches[0], configs[matches[0]]


def zoo_weights_folder(name: str) -> Path:
    from torch.hub import get_dir

    return Path(get_dir(), "detectron2", name.removesuffix(".yaml"))


def fetch_zoo_weights(name: str) -> Path:
    """The trained checkpoint of a zoo model, downloaded once into torch's cache."""
    try:
        url: str = _model_zoo().get_checkpoint_url(name)
    except RuntimeError as error:
        raise PrimError(
            f"Detectron2's zoo has no weights for {name}. Give some with `region_weights='FILE'`."
        ) from error
    path = zoo_weights_folder(name) / url.rpartition("/")[2]
    if not path.is_file():
        try:
            _download(url, path)
        except (OSError, HTTPException, UnpicklingError, EOFError, ValueError) as error:
            raise PrimError(
                f"Cannot fetch {url} ({error}). Download it elsewhere and pass "
                "`region_weights='FILE'`, or pass `regions='timm'`."
            ) from error
    return path


def _download(url: str, path: Path) -> None:
    from primprep.vision.checkpoints import unpickle_arrays

    with urlopen(url, timeout=_TIMEOUT_SECONDS) as reply, atomic_path(path) as partial:
        size = int(reply.headers.get("Content-Length", 0))
        with partial.open("wb") as file, progress(f"Downloading {path.name}", size) as advance:
            while block := reply.read(_BLOCK_BYTES):
                advance(file.write(block))
        unpickle_arrays(partial)  # Raises on a truncated file or a proxy's error page.


def _model_zoo() -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # It warns that pkg_resources is deprecated.
            from detectron2 import model_zoo
    except ImportError as error:
        raise PrimError(
            f"Detectron2's model zoo cannot be imported ({error}). It needs pkg_resources: run "
            "`pip install 'setuptools<82'`, or pass `regions='detectron2:CONFIG.yaml'` with "
            "`region_weights='FILE'`."
        ) from error
    return model_zoo
