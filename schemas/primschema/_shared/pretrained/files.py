"""A model's files, found in one process and loaded in another, perhaps on another machine."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from primschema.errors import PrimError
from primschema.hashing import file_sha256

Config = TypeVar("Config", bound=BaseModel)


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
        """The path, after checking that the file still has the digest in the cache key."""
        if self.at(self.path) != self:
            raise PrimError(
                f"{self.path} is not the file that the build began with. Give every worker the "
                "same weights, and run the build again."
            )
        return self.path


def read_config(path: Path, schema: type[Config], model: str, remedy: str = "") -> Config:
    """Read and validate a JSON configuration. `model` describes the model, for the error."""
    try:
        return schema.model_validate_json(path.read_bytes())
    except OSError as error:
        reason = error.strerror
    except ValidationError as error:
        first = error.errors()[0]
        reason = " ".join([*map(str, first["loc"]), first["msg"].lower()])
    raise PrimError(f"{path} is not {model}'s configuration: {reason}. {remedy}".rstrip())
