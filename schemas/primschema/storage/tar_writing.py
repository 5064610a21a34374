"""Write the same bytes as `tarfile` and `numpy.save`, about ten times as fast."""

import io
import tarfile
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

_NAME, _CHECKSUM = slice(0, 100), slice(148, 154)


def add_member(tar: BinaryIO, name: str, data: bytes) -> int:
    """Append a member with no owner or time, and return the offset of its data."""
    header, encoded = bytearray(_nameless_header(len(data))), name.encode("ascii")
    header[_NAME] = encoded + bytes(_NAME.stop - len(encoded))
    header[_CHECKSUM] = b"%06o" % (int(header[_CHECKSUM], 8) + sum(encoded))
    offset = tar.tell() + len(header)
    tar.writelines((header, data, bytes(-len(data) % tarfile.BLOCKSIZE)))
    return offset


def end_archive(tar: BinaryIO) -> None:
    tar.write(bytes(2 * tarfile.BLOCKSIZE))
    tar.write(bytes(-tar.tell() % tarfile.RECORDSIZE))


def npy_bytes(array: NDArray[Any]) -> bytes:
    return _npy_header(array.dtype, array.shape) + array.tobytes()


@lru_cache(maxsize=16_384)
def _nameless_header(size: int) -> bytes:
    member = tarfile.TarInfo()
    member.size = size
    return member.tobuf(tarfile.USTAR_FORMAT)


@lru_cache(maxsize=1024)
def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    header = io.BytesIO()
    fields = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(header, fields)
    return header.getvalue()
