"""Get a file from the Hugging Face hub, or from its local cache."""

from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from primschema._shared.console import say
from primschema.errors import PrimError

_TIMEOUT_SECONDS = 10


class HubError(PrimError):
    """The hub cannot be reached, or does not serve a model."""


def hub_file(repository: str, name: str, *, optional: bool = False) -> Path | None:
    """The file's place on disk, or None if the repository has no such file.

    In offline mode, an `optional` file that is not in the cache is taken to be absent, as
    transformers takes it. The cache does not record what a mirror lacks.
    """
    import huggingface_hub as hub
    from huggingface_hub.errors import EntryNotFoundError

    try:
        cached = hub.try_to_load_from_cache(repository, name)
        if cached is not None:  # The cache remembers absent files too.
            return Path(cached) if isinstance(cached, str) else None
        if optional and hub.constants.HF_HUB_OFFLINE:
            return None
        with suppress(EntryNotFoundError):  # The download raises it again, and caches it.
            # One attempt first: with no network, the download itself retries for a long time.
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, name), timeout=_TIMEOUT_SECONDS)
            say(f"Downloading {name} of {repository} from the Hugging Face hub.")
        return Path(hub.hf_hub_download(repository, name))
    except Exception as error:  # The hub's releases differ in their HTTP library and its errors.
        if _is_absent_file(error):
            return None
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise HubError(
            f"Cannot fetch {repository} from the Hugging Face hub ({reason})."
        ) from error


def _is_absent_file(error: Exception) -> bool:
    """Check the HTTP status, because a mirror's 404 may not become an EntryNotFoundError."""
    from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError

    if not isinstance(error, HfHubHTTPError) or isinstance(error, RepositoryNotFoundError):
        return False
    return error.response.status_code == HTTPStatus.NOT_FOUND
