"""A probe for each back end and device. Probes never use the network or load a model.

To check a new back end, add a line to PROBES.
"""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Literal, NamedTuple

from primschema._shared.text import byte_size, counted
from primschema.errors import PrimError

_PYTHON = shlex.quote(sys.executable)


class Diagnosis(NamedTuple):
    status: Literal["ready", "download", "missing", "broken"]
    """`download` means that a build fetches its weights on first use."""
    detail: str
    remedy: str = ""


class Probe(NamedTuple):
    purpose: str
    """The settings that can choose it."""
    packages: Mapping[str, str]
    """The modules that it imports, each with the name that pip installs it by."""
    check: Callable[[], Diagnosis] | None = None
    """Runs once the packages are imported, to look for weights or devices."""
    install: str = ""
    """How to get it, where `pip install` is not enough."""

    def run(self) -> Diagnosis:
        for module, distribution in self.packages.items():
            try:
                if find_spec(module.partition(".")[0]) is None:
                    remedy = self.install or f"{_PYTHON} -m pip install {distribution}"
                    return Diagnosis("missing", f"{distribution} is not installed", remedy)
                import_module(module)
            except (Exception, SystemExit) as error:  # A broken package can raise anything.
                fault = f"{module} cannot be imported ({_first_line(error)})"
                return Diagnosis("broken", fault, reinstall(distribution))
        try:
            return self.check() if self.check else Diagnosis("ready", _versions(self.packages))
        except Exception as error:
            return Diagnosis("broken", _first_line(error), reinstall(*self.packages.values()))


def reinstall(*distributions: str) -> str:
    # torchvision is compiled against one version of torch, so reinstall both.
    names = {*distributions, *(["torch", "torchvision"] if "torchvision" in distributions else [])}
    if "detectron2" in names:
        return _GET_DETECTRON2
    return f"{_PYTHON} -m pip install --force-reinstall {' '.join(sorted(names))}" if names else ""


def _first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"


def _versions(packages: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version(name)}" for name in packages.values())


def _fetch(model: str) -> str:
    return f"primprep models fetch {shlex.quote(model)}"


def _cpu() -> Diagnosis:
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    memory = byte_size(MEMORY_LIMIT)
    return Diagnosis("ready", f"{counted(CPU_COUNT, 'core')}, {memory}; Dask {version('dask')}")


def _cuda() -> Diagnosis:
    import torch

    if count := torch.cuda.device_count():
        gpus = [torch.cuda.get_device_properties(index) for index in range(count)]
        listed = ", ".join(f"{gpu.name} ({byte_size(gpu.total_memory)})" for gpu in gpus)
        return Diagnosis("ready", f"{listed}; torch {torch.__version__}")
    if not torch.version.cuda:
        detail = f"torch {torch.__version__} is built without CUDA"
        return Diagnosis("missing", detail, reinstall("torchvision") + "  # on Linux, with a GPU")
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return Diagnosis("missing", "Every GPU is hidden", "unset CUDA_VISIBLE_DEVICES")
    detail = f"torch {torch.__version__} sees no GPU"
    return Diagnosis(
        "missing", detail, f"nvidia-smi  # must show CUDA {torch.version.cuda} or later"
    )


def _cache() -> Diagnosis:
    from primprep.engine.cache import default_cache

    cache = default_cache().absolute()
    nearest = next(folder for folder in (cache, *cache.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return Diagnosis("broken", f"{cache} cannot be written", "export PRIMPREP_CACHE=DIR")
    return Diagnosis("ready", f"{cache}, with {byte_size(shutil.disk_usage(nearest).free)} free")


def _builtin() -> Diagnosis:
    from primprep.language.builtin.lexicon import data_files

    try:
        data_files()
    except PrimError:
        return Diagnosis(
            "broken", "Its word lists are absent", reinstall("lemminflect", "textblob")
        )
    return Diagnosis("ready", "Needs no download")


def _spacy() -> Diagnosis:
    from primprep.language import spacy

    try:
        return Diagnosis("ready", spacy.find("").record.name.removeprefix("spacy:"))
    except PrimError:
        remedy = f"{_PYTHON} -m spacy download en_core_web_md"
        return Diagnosis("missing", "en_core_web_md is not installed", remedy)


def _stanza() -> Diagnosis:
    from primprep.language.stanza.models import default_folder, model_files

    folder = default_folder()
    try:
        model_files(folder)
    except PrimError:
        fetch = _fetch("stanza")
        return Diagnosis("download", f"No English models in {folder}", fetch)
    return Diagnosis("ready", str(folder))


def _nltk() -> Diagnosis:
    import nltk

    from primprep.language import nltk_tagger

    for root in filter(None, nltk.data.path):
        try:
            nltk_tagger.find(str(root))  # Given a folder, it fetches nothing.
        except PrimError:
            continue
        return Diagnosis("ready", str(root))
    return Diagnosis("download", "Its model is not on NLTK's search path", _fetch("nltk"))


def _in_hub_cache(repository: str, *names: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return all(isinstance(try_to_load_from_cache(repository, name), str) for name in names)


def _timm() -> Diagnosis:
    from primprep.vision.timm import DEFAULT_MODEL, DEFAULT_TAGS

    present = [
        name
        for name, tag in DEFAULT_TAGS.items()
        if _in_hub_cache(f"timm/{name}.{tag}", "config.json", "model.safetensors")
    ]
    if DEFAULT_MODEL in present:
        return Diagnosis("ready", ", ".join(present))
    others = "".join(f"; timm:{name} is ready" for name in present)
    fetch = _fetch("timm")
    return Diagnosis("download", f"{DEFAULT_MODEL} is not in the hub's cache{others}", fetch)


def _detectron2() -> Diagnosis:
    from primprep.vision.detectron2 import DEFAULT_MODEL
    from primprep.vision.detectron2.zoo import find_zoo_config, zoo_weights_folder

    try:
        find_zoo_config(DEFAULT_MODEL)
    except PrimError:
        remedy = f"{_PYTHON} -m pip install 'setuptools<82'"
        return Diagnosis("broken", "Its model zoo cannot be imported", remedy)
    if any(zoo_weights_folder(DEFAULT_MODEL).glob("[!.]*.pkl")):
        return Diagnosis("ready", DEFAULT_MODEL)
    fetch = _fetch("detectron2")
    return Diagnosis("download", f"{DEFAULT_MODEL} is not in torch's cache", fetch)


def _clip() -> Diagnosis:
    from primschema._shared.pretrained.clip.open_clip_files import DEFAULT_REPOSITORY, WEIGHTS_FILES

    if any(_in_hub_cache(DEFAULT_REPOSITORY, name) for name in WEIGHTS_FILES):
        return Diagnosis("ready", DEFAULT_REPOSITORY)
    fetch = _fetch("clip")
    return Diagnosis("download", f"{DEFAULT_REPOSITORY} is not in the hub's cache", fetch)


def _tcl() -> Diagnosis:
    detail = "Needs a checkpoint, from the links at https://github.com/uta-smile/TCL"
    return Diagnosis("missing", detail, "Download it, and build with `scorer='tcl:CHECKPOINT'`")


_GET_DETECTRON2 = "make install-detectron2  # in a clone; then use .conda/detectron2/bin/primprep"
_TORCH = {"torch": "torch", "torchvision": "torchvision"}
_GET_SPACY = f"{_PYTHON} -m pip install spacy && {_PYTHON} -m spacy download en_core_web_md"

PROBES = {
    "cpu": Probe("`device=`", {"dask": "dask", "distributed": "distributed"}, _cpu),
    "cuda": Probe("`device=`", {"torch": "torch"}, _cuda),
    "cache": Probe("`cache=`", {}, _cache),
    "builtin": Probe("`parser=`, `tagger=`", {}, _builtin),
    "spacy": Probe("`parser=`, `tagger=`", {"spacy": "spacy"}, _spacy, _GET_SPACY),
    "stanza": Probe("`parser=`, `tagger=`", {"torch": "torch", "stanza": "stanza"}, _stanza),
    "nltk": Probe("`tagger=`", {"nltk": "nltk"}, _nltk),
    "timm": Probe("`regions=`", _TORCH | {"timm": "timm"}, _timm),
    "detectron2": Probe(
        "`regions=`", {"detectron2.modeling": "detectron2"}, _detectron2, _GET_DETECTRON2
    ),
    "clip": Probe("`scorer=`, `regions=`", _TORCH | {"open_clip": "open-clip-torch"}, _clip),
    "tcl": Probe("`scorer=`", _TORCH | {"timm": "timm", "tokenizers": "tokenizers"}, _tcl),
    "images": Probe("`images=`", {"PIL.Image": "pillow"}),
    "videos": Probe("`videos=`", {"av": "av"}),
    "hdf5": Probe("`features=`", {"h5py": "h5py"}),
    "s3": Probe("s3:// datasets", {"s3fs": "s3fs"}),
}
