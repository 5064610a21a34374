"""`--dry-run`: what a build would make, without opening an image or touching --out."""

from primprep.settings import BuildSettings, EffectsSettings
from primschema.errors import PrimError


def print_dry_run(settings: BuildSettings | EffectsSettings) -> None:
    raise PrimError("--dry-run is not available yet.")
