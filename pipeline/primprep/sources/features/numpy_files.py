"""The arrays of .npy and .npz files. Each header is checked first, and nothing is unpickled."""

import math
import struct
import zipfile
import zlib
from contextlib import AbstractContextManager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, Literal, NamedTuple

import numpy as np
from numpy.lib import format as npy

from primprep.sources.features.arrays import OVERPACKED, Array, FeatureFault, as_fault, check_header
from primprep.sources.files.unpacking import BOUNDED_METHODS, is_bomb

# A compressed stack cannot be read a row at a time, so each worker holds all of it.
MAX_COMPRESSED_STACK_BYTES = 2 << 30
# Reads two fields of a zip member's local header: the lengths of its name and its extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")
_DAMAGED = (
    *(zipfile.BadZipFile, zlib.error, struct.error, OSError, EOFError),
    *(RuntimeError, ValueError, TypeError, SyntaxError, TokenError, OverflowError),
)


class _Header(NamedTuple):
    shape: tuple[int, ...]
    order: Literal["C", "F"]
    dtype: np.dtype[Any]


def read_npy(path: Path) -> Array:
    with _as_fault(), path.open("rb") as stream:
        return _read_array(stream)


class Npz:
    def __init__(self, path: Path) -> None:
        self._path = path
        with _as_fault():
            self._archive = zipfile.ZipFile(path)
        members = [m for m in self._archive.infolist() if m.filename.endswith(".npy")]
        self._members = {member.filename.removesuffix(".npy"): member for member in members}
        self._stacks: dict[str, Array] = {}
        self.names = self._members.keys()
        if fault := _fault(members, path.stat().st_size):
            self.close()
            raise FeatureFault(fault)

    def group(self, name: str) -> None:
        return None

    def shape(self, name: str) -> tuple[int, ...]:
        with _as_fault(), self._archive.open(self._members[name]) as stream:
            return _read_header(stream).shape

    def read(self, name: str, row: int | None = None) -> Array:
        with _as_fault():
            if row is None:
                with self._archive.open(self._members[name]) as stream:
                    return _read_array(stream)
            if name not in self._stacks:
                self._stacks[name] = self._stack(self._members[name])
            stack = self._stacks[name]
            check_header(stack.shape[1:], stack.dtype)
            return np.array(stack[row])

    def close(self) -> None:
        self._stacks.clear()
        self._archive.close()

    def _stack(self, member: zipfile.ZipInfo) -> Array:
        with self._archive.open(member) as stream:
            if member.compress_type != zipfile.ZIP_STORED:
                return _read_array(stream, MAX_COMPRESSED_STACK_BYTES)
            shape, order, dtype = _read_header(stream)
            start = stream.tell()
        check_header(shape[1:], dtype)
        if start + math.prod(shape) * dtype.itemsize != member.file_size:
            raise EOFError
        with self._path.open("rb") as file:
            file.seek(member.header_offset)
            start += sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))) + file.tell()
        return np.memmap(self._path, dtype, "r", start, shape, order)


def _fault(members: list[zipfile.ZipInfo], size: int) -> str | None:
    if len({member.filename for member in members}) < len(members):
        return "two of its arrays have the same name"
    if any(member.compress_type not in BOUNDED_METHODS for member in members):
        return "it is packed by another method than NumPy's"
    return OVERPACKED if is_bomb(sum(member.file_size for member in members), size) else None


def _read_header(stream: IO[bytes]) -> _Header:
    first_version = npy.read_magic(stream) == (1, 0)
    read = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, fortran, dtype = read(stream)
    return _Header(shape, "F" if fortran else "C", dtype)


def _read_array(stream: IO[bytes], limit: int | None = None) -> Array:
    shape, _, dtype = _read_header(stream)
    check_header(shape, dtype, limit)
    stream.seek(0)
    array: Array = npy.read_array(stream, allow_pickle=False)
    # Reaching the end is also what makes zipfile compare a member's checksum.
    if stream.read(1):
        raise FeatureFault("there is more in it than the one array that its header describes")
    return array


def _as_fault() -> AbstractContextManager[None]:
    return as_fault(_DAMAGED, "it is damaged, cut short, or not in NumPy's format")
