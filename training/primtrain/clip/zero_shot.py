"""Score published or tuned CLIP-like models as they are, and write a folder for each."""

import re
from functools import partial
from pathlib import Path

from primschema import Dataset, PrimError
from primschema._shared.console import say
from primschema._shared.pretrained.clip.files import ClipFiles
from primschema._shared.text import printable
from primtrain.clip.images import ImageSource
from primtrain.clip.model import Clip, find_files
from primtrain.clip.scoring import ClipTests
from primtrain.evaluation.prediction_files import write_predictions
from primtrain.evaluation.result_files import write_json
from primtrain.evaluation.results import refuse_inside_dataset
from primtrain.loop.hardware import Hardware
from primtrain.runs.comparison import compare_entries, refuse_foreign_table
from primtrain.runs.entries import Entry
from primtrain.runs.folder import PREDICTIONS, ZERO_SHOT
from primtrain.runs.outputs import ZeroShot
from primtrain.runs.scored_predictions import refuse_to_overwrite
from primtrain.settings import ZeroShotSettings

_COMPARISON = "comparison.png"


def zero_shot(settings: ZeroShotSettings) -> ZeroShot:
    """Every model is found, and every folder is checked, before the first model is loaded."""
    dataset, specs = Dataset(settings.dataset), list(dict.fromkeys(settings.model))
    out = settings.out or Path("runs") / f"{_slug(dataset.manifest.name)}-zero-shot"
    refuse_inside_dataset(out, dataset)
    hardware = Hardware.choose(settings.device, 0, settings.precision)
    files = {spec: find_files(spec) for spec in specs}
    sources = {spec: ImageSource.choose(dataset, files[spec], settings.layer) for spec in specs}
    tests = ClipTests(dataset, settings.split, settings.negatives, settings.retrieval)
    folders = {specs[0]: out} if settings.out and not specs[1:] else _subfolders(specs, out)
    for folder in folders.values():
        _refuse_foreign_files(folder)
    if specs[1:]:
        refuse_foreign_table(out / _COMPARISON)

    models = {}
    for spec, folder in folders.items():
        say(f"Scoring {printable(spec)} on {sources[spec]}.")
        clip = Clip(files[spec], hardware.device, hardware.precision)
        results, predictions = tests.score(clip, partial(sources[spec].embed, clip))
        del clip  # Two models need not fit in memory.
        write_json(folder / ZERO_SHOT, _record(spec, files[spec], sources[spec], hardware))
        results.write(folder)
        write_predictions(folder / PREDICTIONS, predictions)
        models[spec] = results.metrics

    entries = [Entry.of([folder], spec) for spec, folder in folders.items()]
    comparison = compare_entries(entries, None, None, out / _COMPARISON) if specs[1:] else None
    return ZeroShot(out if specs[1:] else folders[specs[0]], models, folders, comparison)


def _subfolders(specs: list[str], out: Path) -> dict[str, Path]:
    names = [_slug(re.sub(r"^clip:(hf-hub:|local-dir:)?", "", spec)) for spec in specs]
    if len({name.lower() for name in names}) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, start=1)]
    return {spec: out / name for spec, name in zip(specs, names, strict=True)}


def _slug(text: str) -> str:
    return "-".join(re.findall(r"\w+", text))[-80:].strip("-") or "model"


def _refuse_foreign_files(folder: Path) -> None:
    if (folder / ZERO_SHOT).exists():
        return
    refuse_to_overwrite(folder)
    if (folder / PREDICTIONS).exists():
        raise PrimError(f"{folder} holds another {PREDICTIONS}. Choose another `out=`.")


def _record(spec: str, files: ClipFiles, images: ImageSource, hardware: Hardware) -> object:
    return {
        "dataset": images.dataset.location,
        "model": spec,
        "weights_sha256": files.weights.sha256,
        "precision": hardware.precision,
        "images": str(images),
    }
