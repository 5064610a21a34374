"""A dataset at a URL, read by concurrent ranged requests, with retries."""

import errno
import io
import os
import random
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from http import HTTPStatus
from typing import Any, TypeVar

import numpy as np
from fsspec.asyn import AsyncFileSystem
from fsspec.core import url_to_fs
from numpy.typing import NDArray

from primschema.errors import DatasetError
from primschema.storage.base import CHUNK_BYTES, Span, Storage

Answer = TypeVar("Answer")
Bytes = NDArray[np.uint8]

RETRY_PAUSES_SECONDS = (0.2, 0.5, 1.5, 4.0)
SILENCE_SECONDS = 15.0
"""How long a server may send nothing."""
_SLOWEST_BYTES_PER_SECOND = 50_000
_REQUESTS_IN_FLIGHT = 16
_CHUNKS_IN_FLIGHT = 8
_RECEIVED_BYTES = 256 << 10
"""What asyncio receives at a time. To give more, aiohttp would have to join its buffers."""
_HTTP = ("http://", "https://")
# Independent of the generator that users seed, and different in each forked process.
_jitter = random.SystemRandom()

# A forked child must not garbage-collect the file systems that it inherits. Closing their
# connections would take them out of the event queue that it shares with its parent.
_kept_alive: dict[int, Any] = {}
# fsspec would open an archive, such as zip://, afresh for every read.
_uncached: dict[tuple[int, int, str], tuple[Any, str]] = {}


class AccessDeniedError(DatasetError):
    """The server wants credentials, or others than those given."""


class RemoteStorage(Storage):
    def __init__(self, url: str) -> None:
        self._url = url
        self._serves_ranges = False
        filesystem, path = self._connect()
        self.root = filesystem.unstrip_protocol(path.rstrip("/"))

    @property
    def filesystem(self) -> Any:
        return self._connect()[0]

    def read(self, path: str, size: int = 0) -> bytes:
        request = partial(self.filesystem.cat_file, path, **self._time_limit(size))
        return _with_retries(path, lambda: bytes(request()), lambda got: len(got) >= size)

    def read_spans(self, spans: Sequence[Span]) -> list[Bytes]:
        return self._fetch_all([(span, span.size) for span in spans])

    def chunks(self, path: str, size: int) -> Iterator[bytes]:
        # Asking for a byte past the end shows a file that is too long.
        requests = [
            (Span(path, start, min(CHUNK_BYTES, size + 1 - start)), min(CHUNK_BYTES, size - start))
            for start in range(0, size + 1, CHUNK_BYTES)
        ]
        for first in range(0, len(requests), _CHUNKS_IN_FLIGHT):
            group = requests[first : first + _CHUNKS_IN_FLIGHT]
            for (span, _), data in zip(group, self._fetch_all(group), strict=True):
                yield data.tobytes()
                if len(data) < span.size:
                    return

    def names_in(self, folder: str) -> list[str]:
        # HTTP has no listing: fsspec would guess one from the links on whatever page it is sent.
        if folder.startswith(_HTTP):
            return []
        filesystem = self.filesystem
        filesystem.invalidate_cache()
        try:
            paths = _with_retries(
                folder, partial(filesystem.ls, folder, False, **self._time_limit(0))
            )
        except (FileNotFoundError, AccessDeniedError):
            return []
        return sorted(path.rstrip("/").rpartition("/")[2] for path in paths)

    def _connect(self) -> tuple[Any, str]:
        """The file system and root path. Not kept on `self`, as each process needs its own."""
        user = os.getpid(), threading.get_ident(), self._url
        if user in _uncached:
            return _uncached[user]
        try:
            filesystem, path = url_to_fs(self._url, **_http_options(self._url))
        except ImportError as error:
            needed = re.search("s3fs|aiohttp", str(error))
            extra = f": pip install {needed[0]}" if needed else ""
            raise DatasetError(f"Cannot open {self._url}. {error}{extra}") from None
        except Exception as error:
            raise DatasetError(
                f"Cannot open {self._url} ({_describe(error)}). Name a folder, or a URL that "
                "fsspec knows."
            ) from error
        _kept_alive[id(filesystem)] = filesystem
        if not filesystem.cachable:
            _uncached[user] = filesystem, path
        return filesystem, path

    def _time_limit(self, size: int) -> dict[str, float]:
        """A limit on a whole request. It ends a trickle, and the library's own nested retries."""
        seconds = 2 * SILENCE_SECONDS + size / _SLOWEST_BYTES_PER_SECOND
        return {"timeout": seconds} if isinstance(self.filesystem, AsyncFileSystem) else {}

    def _fetch_all(self, requests: Sequence[tuple[Span, int]]) -> list[Bytes]:
        if requests and not self._serves_ranges:
            # Test with one request. A server that ignores ranges would send many whole shards.
            self._fetch(Span(requests[0][0].path, 0, 1), 0)
            self._serves_ranges = True
        return list(_threads(os.getpid()).map(lambda request: self._fetch(*request), requests))

    def _fetch(self, span: Span, least: int) -> Bytes:
        return _with_retries(span.path, lambda: self._request(span), lambda got: len(got) >= least)

    def _request(self, span: Span) -> Bytes:
        filesystem, limit, body = self.filesystem, self._time_limit(span.size), _Body(span)
        end = span.offset + span.size
        try:
            if span.size and span.path.startswith(_HTTP):
                # `cat_file` would gather the body and then copy it.
                wanted = {"Range": f"bytes={span.offset}-{end - 1}"}
                headers = {**filesystem.kwargs.get("headers", {}), **wanted}
                filesystem.get_file(
                    span.path, body, chunk_size=_RECEIVED_BYTES, headers=headers, **limit
                )
            else:
                body.write(filesystem.cat_file(span.path, start=span.offset, end=end, **limit))
        except Exception as error:
            if _status(error) != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise
        return body.received


class _Body(io.RawIOBase):
    """Receives one span, straight into an array."""

    def __init__(self, span: Span) -> None:
        self._path, self._array = span.path, np.empty(span.size, np.uint8)
        self.received = self._array[:0]

    def write(self, data: Any) -> int:
        start, end = len(self.received), len(self.received) + len(data)
        if end > len(self._array):
            raise DatasetError(
                f"The server of {self._path} ignores range requests, which reading a shard needs. "
                "Download the dataset, or serve it from one that honours them."
            )
        self._array[start:end] = np.frombuffer(data, np.uint8)
        self.received = self._array[:end]
        return len(data)


def _http_options(url: str) -> dict[str, Any]:
    """By default, aiohttp would wait five minutes for a silent server."""
    protocols = re.findall(r"(?:^|::)(https?)://", url)
    if not protocols:
        return {}
    from aiohttp import ClientTimeout

    timeout = ClientTimeout(sock_connect=SILENCE_SECONDS, sock_read=SILENCE_SECONDS)
    return {protocol: {"timeout": timeout} for protocol in protocols}


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """A pool for each process, as threads do not survive a fork."""
    return ThreadPoolExecutor(_REQUESTS_IN_FLIGHT, "primschema-read")


def _with_retries(
    path: str, request: Callable[[], Answer], is_complete: Callable[[Answer], bool] = lambda _: True
) -> Answer:
    """Retry until the answer is complete. The last answer is returned even if it is not."""
    pauses = list(RETRY_PAUSES_SECONDS)
    while True:
        try:
            answer = request()
            if is_complete(answer) or not pauses:
                return answer
        except DatasetError:
            raise
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path) from None
        except Exception as error:  # Each back end has errors of its own, with no common base.
            if _is_denial(error):
                raise AccessDeniedError(
                    f"No access to {path} ({_describe(error)}). Give credentials that may read "
                    "it: for S3, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                    "FSSPEC_S3_ANON=true if it is public."
                ) from error
            if not pauses:
                raise DatasetError(
                    f"Cannot read {path} in {len(RETRY_PAUSES_SECONDS) + 1} tries "
                    f"({_describe(error)}). Check the address, the server and the network."
                ) from error
        time.sleep(pauses.pop(0) * _jitter.uniform(0.5, 1.5))


def _status(error: BaseException) -> int | None:
    """The HTTP status behind an error of aiohttp, gcsfs or s3fs."""
    response = getattr(error.__cause__, "response", None)
    if isinstance(response, dict):
        status: int | None = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return status
    return getattr(error, "status", None) or getattr(error, "code", None)


def _is_denial(error: Exception) -> bool:
    return (
        isinstance(error, PermissionError)
        or _status(error) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        or type(error).__name__ in ("NoCredentialsError", "PartialCredentialsError")
    )


def _describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "the server did not answer in time"
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__
