"""CLIP and SigLIP models, from open_clip or transformers, for both programs.

Chosen as clip, clip:MODEL:TAG, clip:hf-hub:REPO or clip:local-dir:DIR.
"""

from pathlib import Path

from primschema._shared.pretrained.clip import open_clip_files, transformers_files
from primschema._shared.pretrained.clip.files import ClipFiles, Place, locate, not_found
from primschema._shared.pretrained.clip.loaded import LoadedClip
from primschema._shared.pretrained.hub import HubError
from primschema._shared.suggestions import suggestion


def find_clip_files(argument: str) -> ClipFiles:
    """Find or fetch the model that follows `clip:`, and digest its files, without loading it."""
    scheme, _, rest = argument.partition(":")
    if rest and scheme == "local-dir":
        return _find_in(Path(rest).expanduser(), scheme)
    if not (rest and scheme == "hf-hub"):
        return open_clip_files.find_published(argument)
    try:
        return _find_in(rest, argument)
    except HubError as error:
        known = {*open_clip_files.published_repositories(), *transformers_files.REPOSITORIES}
        hint = "" if rest in known else suggestion(rest, sorted(known), "clip:hf-hub:")
        raise HubError(f"{error}{hint}") from error


def _find_in(place: Place, name: str) -> ClipFiles:
    if locate(place, open_clip_files.CONFIG_FILE):
        return open_clip_files.find_in(place, name)
    if locate(place, transformers_files.CONFIG_FILE):
        return transformers_files.find_in(place, name)
    raise not_found(
        f"{open_clip_files.CONFIG_FILE} (open_clip's layout) or "
        f"{transformers_files.CONFIG_FILE} (that of transformers)",
        place,
    )


def load_clip(files: ClipFiles) -> LoadedClip:
    """The model on the CPU, in fp32, as its library builds it."""
    if files.layout == "transformers":
        from primschema._shared.pretrained.clip.transformers_model import load_model
    else:
        from primschema._shared.pretrained.clip.open_clip_model import load_model

    return load_model(files)
