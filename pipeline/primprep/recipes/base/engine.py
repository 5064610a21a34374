"""Turn settings into the engine that runs the stages, and the precision that they run in."""

from primprep.engine.cache import default_cache
from primprep.engine.cluster import Cluster
from primprep.engine.runner import Engine
from primprep.precision import BF16_WHERE_CHECKED
from primprep.settings import DatasetSettings, EngineSettings, WorkerSettings


def new_engine(settings: EngineSettings, *, uses_gpu: bool) -> Engine:
    """Workers start when a stage first needs them. Stop them with `with engine.cluster:`."""
    workers: int | None = 1
    device = "cpu"
    if isinstance(settings, WorkerSettings):
        workers, device = settings.workers, settings.device if uses_gpu else "cpu"
    cluster = Cluster(workers, settings.scheduler, device, settings.client)
    return Engine(cluster, settings.cache or default_cache())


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
