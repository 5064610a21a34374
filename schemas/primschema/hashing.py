"""The digests of the format. Changing any of them changes ids, splits or checksums."""

import hashlib
import json
from json.encoder import encode_basestring_ascii
from pathlib import Path

import xxhash

# Made once: `json.dumps` would make an encoder for every call.
_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


def _canonical(value: object) -> bytes:
    return _ENCODER.encode(value).encode()


def digest(value: object) -> str:
    """A 128-bit digest, in hex, of anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(_canonical(value))


def draw(seed: int, *labels: str | int) -> int:
    """A uniform 64-bit number that depends on its arguments alone."""
    return xxhash.xxh3_64_intdigest(_canonical([seed, *labels]))


def checksum(data: bytes | bytearray | memoryview) -> str:
    """The checksum of one tar member."""
    return xxhash.xxh3_64_hexdigest(data)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def item_id(media_id: str, text_id: str, *spans: tuple[int, int]) -> str:
    """An item's id, which is the same in every build, whatever its row or split."""
    # This equals `digest([media_id, text_id, *spans])`, but is faster, and there are millions.
    text = f"[{encode_basestring_ascii(media_id)},{encode_basestring_ascii(text_id)}"
    for start, end in spans:
        text += f",[{start},{end}]"
    return xxhash.xxh3_128_hexdigest(f"{text}]".encode())
