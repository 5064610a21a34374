"""What the recipes that write a dataset share."""

from pathlib import Path
from typing import NamedTuple

from primprep.engine.cache import default_cache
from primprep.engine.cluster import Cluster
from primprep.engine.runner import StageReport
from primprep.settings import DatasetSettings
from primschema.errors import PrimError
from primschema.manifest import Manifest
from primschema.support.console import say
from primschema.support.files import refuse_url


class Build(NamedTuple):
    out: Path
    manifest: Manifest
    stages: list[StageReport]


def choose_cache(settings: DatasetSettings) -> Path:
    refuse_url(settings.cache or default_cache(), "--cache")
    cache = (settings.cache or default_cache()).resolve()
    if cache.is_relative_to(settings.folder.resolve()):
        raise PrimError(f"The cache {cache} lies inside --out, which a build replaces. Move one.")
    return cache


def choose_precision(settings: DatasetSettings, cluster: Cluster) -> str:
    usual = "fp16" if cluster.gpu_count else "fp32"
    return usual if settings.precision == "auto" else settings.precision


def announce_sample() -> None:
    say("No source given: building from the generated sample world, which is not real data.")
