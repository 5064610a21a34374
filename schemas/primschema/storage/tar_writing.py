"""Write the same bytes as `tarfile` and `numpy.save`, about ten times as fast."""

import io
import tarfile
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

_NAME, _SIZE, _CHECKSUM = slice(0, 100), slice(124, 135), slice(148, 154)
_BLANK_HEADER = tarfile.TarInfo().tobuf(tarfile.USTAR_FORMAT)
# The checksum is the sum of the header's bytes. This is what all but the name and size add to it.
_BLANK_SUM = int(_BLANK_HEADER[_CHECKSUM], 8) - sum(_BLANK_HEADER[_SIZE])
_SIZE_LIMIT = 8**11


def add_member(tar: BinaryIO, name: str, data: bytes) -> int:
    """Append a member with no owner or time, and return the offset of its data."""
    if len(data) >= _SIZE_LIMIT:
        raise ValueError(f"{name} has {len(data):,} bytes, too many for a member of a tar")
    header, encoded, size = bytearray(_BLANK_HEADER), name.encode("ascii"), b"%011o" % len(data)
    header[_NAME] = encoded + bytes(_NAME.stop - len(encoded))
    header[_SIZE] = size
    header[_CHECKSUM] = b"%06o" % (_BLANK_SUM + sum(encoded + size))
    offset = tar.tell() + len(header)
    tar.writelines((header, data, bytes(-len(data) % tarfile.BLOCKSIZE)))
    return offset


def end_archive(tar: BinaryIO) -> None:
    tar.write(bytes(2 * tarfile.BLOCKSIZE))
    tar.write(bytes(-tar.tell() % tarfile.RECORDSIZE))


def npy_bytes(array: NDArray[Any]) -> bytes:
    return _npy_header(array.dtype, array.shape) + array.tobytes()


@lru_cache(maxsize=1024)
def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    header = io.BytesIO()
    fields = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(header, fields)
    return header.getvalue()
