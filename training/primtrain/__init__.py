"""Training and evaluation on primprep datasets. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from primtrain.data.shards import ShardDataset

__all__ = ["ShardDataset"]


def __getattr__(name: str) -> object:
    # Torch takes seconds to import, which `primtrain --help` should not wait for.
    if name == "ShardDataset":
        from primtrain.data.shards import ShardDataset

        return ShardDataset
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
