"""Read the files of an uncompressed tar in place. The path 00000.tar/1.jpg names one of them."""

import os
import posixpath
import tarfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from primschema.errors import PrimError

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")
_TARS_REMEMBERED = 4096


class Span(NamedTuple):
    """Where a file's bytes are in a tar."""

    tar: Path
    offset: int
    size: int

    def read(self) -> bytes:
        with self.tar.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.size)


def is_image_name(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def walk_tar(path: Path) -> Iterator[tuple[str, Span]]:
    """The name and place of each ordinary file. Links are left out, so that none is followed."""
    try:
        with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as tar:
            for member in tar:
                if member.isfile() and not member.issparse():
                    span = Span(path, member.offset_data, member.size)
                    yield posixpath.normpath(member.name).lstrip("/"), span
            # tarfile takes a cut or damaged header for the end, where there should be zeros.
            file.seek(tar.offset)
            if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("it ends early")
    except (tarfile.TarError, OSError) as error:
        raise PrimError(
            f"{path} is cut short, damaged or compressed ({error}). Write it again, or remove it."
        ) from None


def tar_files(path: Path) -> dict[str, Span]:
    status = path.stat()
    return _tar_files(path, status.st_size, status.st_ctime_ns)


def find_in_tar(path: Path) -> Span | None:
    head, found, name = path.as_posix().rpartition(".tar/")
    if found and os.path.isfile(tar := f"{head}.tar"):  # noqa: PTH113 (long names)
        return tar_files(Path(tar)).get(name)
    return None


@lru_cache(maxsize=_TARS_REMEMBERED)
def _tar_files(path: Path, _size: int, _changed: int) -> dict[str, Span]:
    """Cached, because listing 10,000 samples takes seconds."""
    files: dict[str, Span] = {}
    for name, span in walk_tar(path):
        if files.setdefault(name, span) is not span:
            raise PrimError(f"{path} holds {name!r:.80} twice. Write it again.")
    return files
