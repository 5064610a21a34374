"""What the engine needs to know of a model: what it is, and how a worker loads it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Generic, TypeVar

from primschema.manifest import ModelRecord

Model_co = TypeVar("Model_co", covariant=True)


@dataclass(frozen=True)
class Backend(Generic[Model_co]):
    """A model whose weights have been found and digested, but not loaded.

    `record` goes into the cache key and the manifest. It holds everything that affects the output,
    and no path. `load` takes a device, "cpu" or "cuda". It is sent to workers, so it must pickle.
    """

    record: ModelRecord
    load: Callable[[str], Model_co]
    uses_gpu: bool = False
    shares_gpu: bool = False
    """Run in several processes on each GPU. For a small model that spends most time in Python."""

    def is_same_model(self, other: "Backend[object] | None") -> bool:
        """Whether both are the same model, even if they were asked for by different names."""
        if other is None:
            return False
        return self.record == other.record.model_copy(update={"name": self.record.name})


def library_versions(*distributions: str) -> dict[str, str]:
    """Installed versions, without importing anything and without build tags such as "+cpu"."""
    return {name: version(name).partition("+")[0] for name in distributions}
