"""The part of a timm model's config.json that affects its features."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, JsonValue, PositiveFloat, PositiveInt

from primschema.errors import PrimError


class _Pretraining(BaseModel):
    tag: str | None = None
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    input_size: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    interpolation: str | None = None
    crop_pct: PositiveFloat | None = None
    crop_mode: str | None = None


class TimmConfig(BaseModel):
    architecture: str
    model_args: dict[str, JsonValue] = {}
    pretrained_cfg: _Pretraining

    model_config = {"protected_namespaces": ()}

    @contextmanager
    def building(self, folder: Path) -> Iterator[None]:
        """Turn timm's errors about bad `model_args` into a message that names the file."""
        try:
            yield
        except (TypeError, ValueError, AssertionError) as error:
            raise PrimError(
                f"timm cannot build {self.architecture} from the model_args of the config.json "
                f"in {folder}: {error}. Correct them, or upgrade timm."
            ) from error
