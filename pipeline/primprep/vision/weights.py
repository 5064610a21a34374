"""A checkpoint that is found in one process and loaded in another, perhaps on another machine."""

from dataclasses import dataclass
from pathlib import Path

from primschema.errors import PrimError
from primschema.hashing import file_sha256


@dataclass(frozen=True)
class WeightsFile:
    path: Path
    sha256: str

    @classmethod
    def at(cls, path: Path) -> "WeightsFile":
        try:
            return cls(path.absolute(), file_sha256(path))
        except OSError as error:
            raise PrimError(
                f"Cannot read the weights {path}: {error.strerror}. They must be a local file, "
                "at the same path for every worker."
            ) from error

    def verified_path(self) -> Path:
        """The path, if it still holds the weights under whose digest the features are cached."""
        if self.at(self.path) != self:
            raise PrimError(
                f"{self.path} is not the file that the build began with. Give every worker the "
                "same weights, and run the build again."
            )
        return self.path
