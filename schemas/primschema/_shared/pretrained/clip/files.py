"""The files that decide a CLIP model's output, in either layout. No torch is imported."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from safetensors import SafetensorError, safe_open

from primschema._shared.pretrained.files import WeightsFile
from primschema._shared.pretrained.hub import HubError, hub_file
from primschema.errors import PrimError

_VOCABULARY_FILES = (
    "tokenizer.json",
    "vocab.txt",
    "vocab.json",
    "spiece.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
)
_TOKENIZER_FILES = (
    *_VOCABULARY_FILES,
    "merges.txt",
    "added_tokens.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
    "config.json",
)

# A folder, or the name of a repository on the hub.
Place = Path | str


@dataclass(frozen=True)
class ClipFiles:
    name: str
    layout: Literal["open_clip", "transformers"]
    config: dict[str, Any]
    width: int
    weights: WeightsFile
    others: dict[str, WeightsFile]
    """The other files that loading needs, such as a tokenizer's, by their names in its folder."""
    libraries: tuple[str, ...]

    @property
    def options(self) -> dict[str, Any]:
        """All that decides the model's output, apart from its weights. It holds no path."""
        digests = {name: file.sha256 for name, file in self.others.items()}
        return {**self.config, "text_files": digests}

    @contextmanager
    def linked(self, safe_name: str, pickled_name: str) -> Iterator[Path]:
        """A temporary folder of links to these files, so that a library loads nothing else."""
        weights_name = safe_name if self.weights.path.suffix == ".safetensors" else pickled_name
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for name, file in {weights_name: self.weights, **self.others}.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).symlink_to(file.verified_path())
            try:
                yield folder
            except MemoryError:
                raise
            except Exception as error:  # torch, timm, transformers and open_clip share no type.
                reason = " ".join(str(error).split())[:300]
                raise PrimError(
                    f"{self.layout} cannot load {self.weights.path} ({reason}). Check that the "
                    "weights and the configuration beside them are of the same model."
                ) from error


def find_weights(place: Place, names: Sequence[str]) -> WeightsFile:
    """Find or download the weights. Call it after the other checks, as it can take minutes."""
    weights = require(place, names)
    if weights.suffix == ".safetensors":
        try:  # Catches a truncated download, or a Git LFS pointer, before any worker starts.
            safe_open(weights, framework="numpy")
        except (SafetensorError, OSError) as error:
            raise PrimError(f"Cannot read the weights {weights}: {error}.") from error
    return WeightsFile.at(weights)


def find_tokenizer(place: Place) -> dict[str, WeightsFile]:
    require(place, _VOCABULARY_FILES)
    paths = {name: locate(place, name) for name in _TOKENIZER_FILES}
    return {name: WeightsFile.at(path) for name, path in paths.items() if path}


def require(place: Place, names: Sequence[str]) -> Path:
    """The first of these files that is there."""
    for name in names:
        if path := locate(place, name):
            return path
    raise not_found(" or ".join(names[:2]), place)


def locate(place: Place, name: str) -> Path | None:
    if isinstance(place, str):
        return hub_file(place, name, optional=True)
    return place / name if (place / name).is_file() else None


def not_found(what: str, place: Place) -> PrimError:
    if isinstance(place, Path):
        return PrimError(f"Found no {what} in {place}.")
    return HubError(f"Found no {what} in {place}, on the Hugging Face hub or in its cache.")
