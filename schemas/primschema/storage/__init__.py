"""Where a dataset's bytes come from: a folder, or any URL that fsspec opens."""

import os
import re
from pathlib import Path

from primschema.storage.base import Span, Storage
from primschema.storage.local import LocalStorage

# Two letters at least, since C:/ is a drive. pathlib turns s3:// into s3:/.
_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+]+)(?:(?P<collapsed>:/(?!/))|://|::)")


def as_url(location: str | os.PathLike[str]) -> str | None:
    """The URL that a location spells, even after passing through pathlib; None for a path."""
    text = os.fspath(location)
    match = _URL.match(text)
    if match and match["collapsed"]:
        return None if Path(text).exists() else text.replace(":/", "://", 1)
    return text if match else None


def open_storage(location: str | os.PathLike[str]) -> Storage:
    text = re.sub(r"^file:(//)?(?=/)", "", os.fspath(location))
    if url := as_url(text):
        from primschema.storage.remote import RemoteStorage

        return RemoteStorage(url)
    return LocalStorage(text)


__all__ = ["Span", "Storage", "as_url", "open_storage"]
