"""What the recipes that write a dataset share."""

from collections.abc import Mapping
from pathlib import Path

from primprep.engine.backend import Backend
from primprep.engine.cache import default_cache
from primprep.engine.cluster import Cluster
from primprep.engine.runner import StageReport
from primprep.precision import BF16_WHERE_CHECKED
from primprep.settings import DatasetSettings
from primschema import Dataset
from primschema._shared.console import say, warn
from primschema._shared.files import refuse_url
from primschema.errors import PrimError
from primschema.manifest import ModelRecord


class BuiltDataset(Dataset):
    """A dataset that has just been built.

    Attributes:
        out: Its folder, as the build was given it.
        stages: How much of each stage was computed, and how much came from the cache.
    """

    def __init__(self, out: Path, stages: list[StageReport]) -> None:
        super().__init__(out)
        self.out = out
        self.stages = stages
        for warning in self.manifest.warnings:
            warn(warning)


def choose_cache(settings: DatasetSettings) -> Path:
    refuse_url(settings.cache or default_cache(), "--cache")
    cache = (settings.cache or default_cache()).resolve()
    if cache.is_relative_to(settings.folder.resolve()):
        raise PrimError(f"The cache {cache} lies inside --out, which a build replaces. Move one.")
    return cache


def choose_precision(settings: DatasetSettings, cluster: Cluster) -> str:
    if settings.precision != "auto":
        return settings.precision
    # The paper's raw cosines lie so close together that bf16 reorders some. And a dry run should
    # not wait for a worker only to ask about its CPU.
    if (settings.profile == "paper" or settings.dry_run) and not cluster.gpu_count:
        return "fp32"
    return auto_precision(cluster)


def auto_precision(cluster: Cluster) -> str:
    if cluster.gpu_count:
        return "fp16"
    return BF16_WHERE_CHECKED if cluster.has_bf16_cpus else "fp32"


def model_records(
    backends: Mapping[str, Backend[object] | None], features_model: Backend[object] | None
) -> dict[str, ModelRecord]:
    """For the manifest, by role."""
    records = {role: backend.record for role, backend in backends.items() if backend}
    if features_model:
        # The import does not say how the model was run.
        unknown: dict[str, object] = {"precision": "unknown", "libraries": {}}
        records["features"] = features_model.record.model_copy(update=unknown)
    return records


def announce_sample() -> None:
    say("No source given: building from the generated sample world, which is not real data.")
