"""Find or download Stanza's English models, without loading them."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from primprep.engine.backend import library_versions
from primschema import PrimError
from primschema._shared.console import say

_PROCESSORS = ("tokenize", "mwt", "pos", "lemma", "depparse")
_TIMEOUT_SECONDS = 5
_REMEDY = (
    "Run `stanza.download('en', model_dir=DIR)` on a machine with a network and name the folder as "
    "stanza:DIR, or choose builtin."
)


def model_files(folder: Path) -> dict[str, Path]:
    """The files of the folder's default English package, by the Stanza option that names each."""
    index = folder / "resources.json"
    try:
        files = dict(_listed_files(folder, json.loads(index.read_bytes())["en"]))
    except OSError as error:
        raise PrimError(f"Cannot read {index}: {error.strerror}. {_REMEDY}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PrimError(
            f"{index} does not list a default English pipeline ({error!r}). {_REMEDY}"
        ) from error
    for file in files.values():
        if not file.is_file() or not file.stat().st_size:
            raise PrimError(f"The Stanza model {file} is missing or empty. {_REMEDY}")
    return files


def _listed_files(folder: Path, english: dict[str, Any]) -> Iterator[tuple[str, Path]]:
    packages = english["packages"]["default"]
    for processor in _PROCESSORS:
        if processor == "mwt" and processor not in packages:
            continue  # A tokenizer that marks no multi-word tokens needs no expander.
        package = packages[processor]
        yield f"{processor}_model_path", folder / "en" / processor / f"{package}.pt"
        for needed in english[processor][package].get("dependencies", []):
            file = folder / "en" / needed["model"] / f"{needed['package']}.pt"
            yield f"{processor}_{needed['model']}_path", file


def default_folder() -> Path:
    """Where Stanford's models for this Stanza release are kept."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    own = cache / "primprep" / f"stanza-{library_versions('stanza')['stanza']}"
    return Path(os.environ.get("STANZA_RESOURCES_DIR") or own)


def fetch_default_models() -> Path:
    """Download the models into the default folder, unless they are there, and return it."""
    folder = default_folder()
    try:
        model_files(folder)
    except PrimError:
        _download(folder)
    return folder


def _download(folder: Path) -> None:
    say(f"Fetching Stanza's English models into {folder}")
    try:
        from unittest.mock import patch

        import requests
        from stanza.resources import common

        address = common.DEFAULT_RESOURCES_URL
        # Stanza adds mwt by itself where the tokenizer needs it.
        processors = "tokenize,pos,lemma,depparse"
        # Stanza's own requests have no timeout, so a silent server would hang them.
        with patch.object(requests, "get", partial(requests.get, timeout=_TIMEOUT_SECONDS)):
            common.download(
                "en", str(folder), processors=processors, resources_url=address, verbose=False
            )
    except Exception as error:  # Stanza lets through whatever its HTTP clients raise.
        raise PrimError(
            f"Cannot fetch Stanza's English models ({type(error).__name__}: {error}). {_REMEDY}"
        ) from error
