"""Training and evaluation on primprep datasets. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from primtrain.data.shards import ShardDataset
    from primtrain.meta import fomaml_loss, maml_loss, reptile_loss

__all__ = ["ShardDataset", "fomaml_loss", "maml_loss", "reptile_loss"]

_HOMES = {
    "ShardDataset": "primtrain.data.shards",
    "fomaml_loss": "primtrain.meta",
    "maml_loss": "primtrain.meta",
    "reptile_loss": "primtrain.meta",
}


def __getattr__(name: str) -> object:
    # Torch takes seconds to import, which `primtrain --help` should not wait for.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
