"""Read plain, gzipped and zipped files, and refuse early those that would fill the memory."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from primschema.errors import PrimError

MAX_FILE_BYTES = 4 << 30
# Annotations compress by 50 times at most, and a zip bomb by 1,000. Small files are not checked.
MAX_PACKING_RATIO = 300
ALWAYS_UNPACKED_BYTES = 256 << 20
# Python unpacks the other methods without regard to the size that the archive states.
BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)

_CHUNK_BYTES = 1 << 20
# RuntimeError is for a password, and ValueError for a damaged name or offset.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)


def is_bomb(unpacked: int, packed: int) -> bool:
    return unpacked > max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * packed)


def read_file(path: Path) -> bytes:
    if _is_gzipped(path):
        return b"".join(file_chunks(path))
    _check_file(path.stat().st_size, str(path))
    return path.read_bytes()


def file_chunks(path: Path) -> Iterator[bytes]:
    packed, size = path.stat().st_size, 0
    _check_file(packed, str(path))
    with (
        _reporting_damage(str(path)),
        gzip.open(path) if _is_gzipped(path) else path.open("rb") as file,
    ):
        while chunk := file.read(_CHUNK_BYTES):
            size += len(chunk)
            _check_file(size, str(path))
            _check_ratio(size, packed, path)
            yield chunk


def open_zip(path: Path) -> zipfile.ZipFile:
    with _reporting_damage(str(path)):
        return zipfile.ZipFile(path)


def member_names(path: Path) -> list[str]:
    status = path.stat()
    return _member_names(path, status.st_size, status.st_ctime_ns)


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    return b"".join(member_chunks(archive, name))


def member_chunks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    origin, member = f"{name} in {archive.filename}", archive.getinfo(name)
    _check_file(member.file_size, origin)
    if member.compress_type not in BOUNDED_METHODS:
        raise PrimError(f"{origin} is packed by another method than deflate. Unpack it first.")
    with _reporting_damage(origin), archive.open(member) as file:
        # One byte more reaches the end, where the checksum is compared.
        while chunk := file.read(min(member.file_size + 1, _CHUNK_BYTES)):
            yield chunk


@lru_cache(maxsize=8)
def _member_names(path: Path, size: int, _changed: int) -> list[str]:
    """Cached, because every reader lists each archive, and Flickr's takes a second."""
    with open_zip(path) as archive:
        _check_ratio(sum(member.file_size for member in archive.infolist()), size, path)
        return archive.namelist()


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _check_file(size: int, origin: str) -> None:
    if size > MAX_FILE_BYTES:
        raise PrimError(
            f"{origin} unpacks to over {MAX_FILE_BYTES:,} bytes, the limit for one annotation file."
        )


def _check_ratio(unpacked: int, packed: int, path: Path) -> None:
    if is_bomb(unpacked, packed):
        raise PrimError(
            f"{path} unpacks to over {MAX_PACKING_RATIO} times its size, which annotations do "
            "not. If it is sound, unpack it first."
        )


@contextmanager
def _reporting_damage(origin: str) -> Iterator[None]:
    try:
        yield
    except (*_UNREADABLE, OSError) as error:
        raise PrimError(
            f"{origin} is damaged or unreadable ({error}). Download it again."
        ) from None
