"""Read the arrays of an HDF5 file. Links to other files are never followed."""

import math
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from primprep.sources.features.arrays import OVERPACKED, Array, FeatureFault, as_fault, check_header
from primprep.sources.files.unpacking import is_bomb


class Hdf5Group:
    def __init__(self, group: Any) -> None:
        self._group = group
        self._stacks: dict[str, Any] = {}

    @cached_property
    def names(self) -> frozenset[str]:
        with _as_fault():
            # h5py gives bytes for a name that is not UTF-8, which no id can match.
            return frozenset(name for name in self._group if isinstance(name, str))

    def group(self, name: str) -> "Hdf5Group | None":
        import h5py

        with _as_fault():
            member = self._member(name)
        return Hdf5Group(member) if isinstance(member, h5py.Group) else None

    def shape(self, name: str) -> tuple[int, ...]:
        with _as_fault():
            return tuple(self._dataset(name).shape)

    def read(self, name: str, row: int | None = None) -> Array:
        import h5py

        with _as_fault():
            dataset = self._dataset(name) if row is None else self._stack(name)
            # NumPy holds HDF5's strings as objects, but they are not pickled.
            dtype = np.dtype("S64") if h5py.check_string_dtype(dataset.dtype) else dataset.dtype
            shape = dataset.shape if row is None else dataset.shape[1:]
            check_header(shape, dtype)
            # Asking for the stored size walks every chunk, so ask only for a large array.
            size = math.prod(shape) * dtype.itemsize
            if is_bomb(size, 0) and is_bomb(size, dataset.id.get_storage_size()):
                raise FeatureFault(OVERPACKED)
            return np.asarray(dataset[() if row is None else row])

    def close(self) -> None:
        self._group.file.close()

    def _member(self, name: str) -> Any:
        import h5py

        # A soft link can lead through an external one.
        if not isinstance(self._group.get(name, getlink=True), h5py.HardLink):
            raise FeatureFault(f"{name} is missing, or is a link, and links are not followed")
        return self._group[name]

    def _stack(self, name: str) -> Any:
        """A stacked dataset, kept open. Reopening it would walk its chunks and empty its cache."""
        if name not in self._stacks:
            self._stacks[name] = self._dataset(name)
        return self._stacks[name]

    def _dataset(self, name: str) -> Any:
        import h5py

        dataset = self._member(name)
        if not isinstance(dataset, h5py.Dataset) or dataset.shape is None:
            raise FeatureFault(f"{name} is not an array")
        if dataset.is_virtual or dataset.external:
            raise FeatureFault(f"{name} keeps its values in another file, which is not followed")
        # HDF5 would read it as zeros.
        if dataset.size and not dataset.id.get_storage_size():
            raise FeatureFault(f"{name} was created but never written")
        return dataset


def open_hdf5(path: Path) -> Hdf5Group:
    import h5py

    with _as_fault():
        # Cluster file systems often refuse HDF5's locks, and FeatureFile notices a change anyway.
        return Hdf5Group(h5py.File(path, "r", locking=False))


def _as_fault() -> AbstractContextManager[None]:
    errors = OSError, LookupError, RuntimeError, TypeError, ValueError
    return as_fault(errors, "it is damaged, is not HDF5, or needs a filter that h5py lacks")
