"""The run folder: a released format, which every later release must open."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, Self

import safetensors.torch
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, JsonValue
from safetensors import SafetensorError
from torch import nn

from primschema import PrimError
from primschema.hashing import file_sha256
from primschema.support.console import say
from primschema.support.files import atomic_path
from primtrain.data.fingerprint import Fingerprint
from primtrain.data.vocabulary import Vocabulary
from primtrain.evaluation import Metrics
from primtrain.models import ModelConfig

RUN_FORMAT_VERSION = 1

_RECORD = "run.json"
_VOCABULARY = "vocabulary.json"
_WEIGHTS = "model.safetensors"
_LOG = "log.jsonl"
_METRICS = "metrics.json"
_LOCK = ".lock"

_REMEDY = "Copy the run again, or train it again."


class _Record(BaseModel):
    # Unknown keys are ignored, so a later release can add some within a format version.
    model_config = ConfigDict(frozen=True)


class Outcome(_Record):
    epoch: int
    """The epoch whose checkpoint was kept."""
    chosen_by: str
    sha256: dict[str, str]


class RunRecord(_Record):
    """run.json: everything but the weights and the words that is needed to score a run again."""

    format_version: int = RUN_FORMAT_VERSION
    task: str
    dataset: str
    splits: dict[str, Fingerprint]
    model: ModelConfig
    settings: dict[str, JsonValue]
    environment: dict[str, JsonValue]
    outcome: Outcome | None = None
    """None until the run has finished."""

    def same_experiment(self, other: Self) -> bool:
        return (self.splits, self.settings) == (other.splits, other.settings)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def create_numbered(cls, path: Path) -> Self:
        """A new folder: `path`, or else the first of `path`-2, `path`-3, ... that is free."""
        path.parent.mkdir(parents=True, exist_ok=True)
        numbers = count(2)
        candidate = path
        while True:
            try:
                candidate.mkdir()
            except FileExistsError:
                candidate = path.with_name(f"{path.name}-{next(numbers)}")
            else:
                return cls(candidate)

    @contextmanager
    def start(self, record: RunRecord, vocabulary: Vocabulary, overwrite: bool) -> Iterator[None]:
        """Take the folder for a new run, and keep other runs out of it meanwhile."""
        self._refuse_other_files()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise PrimError(
                f"Another run is writing to {self.path}. Choose another --out."
            ) from None
        with lock:
            if (self.path / _RECORD).exists():
                if not overwrite:
                    self._refuse_different_run(record)
                say(f"Replacing the earlier run in {self.path}.")
            # Results go first, so that they never stand beside another run's record.
            for name in (_METRICS, _WEIGHTS, _LOG):
                (self.path / name).unlink(missing_ok=True)
            self._write_json(_RECORD, record.model_dump(mode="json"))
            self._write_json(_VOCABULARY, vocabulary.tokens)
            yield

    def log(self, event: dict[str, Any]) -> None:
        with (self.path / _LOG).open("a", encoding="utf-8") as file:
            file.write(json.dumps(event, allow_nan=False) + "\n")

    def save_checkpoint(self, model: nn.Module, epoch: int) -> None:
        # Not save_file, which leaves a file that only its owner can read.
        weights = safetensors.torch.save(model.state_dict(), {"epoch": str(epoch)})
        with atomic_path(self.path / _WEIGHTS) as partial:
            partial.write_bytes(weights)

    def finish(self, record: RunRecord, metrics: Metrics, epoch: int, chosen_by: str) -> None:
        sha256 = {name: file_sha256(self.path / name) for name in (_WEIGHTS, _VOCABULARY)}
        outcome = Outcome(epoch=epoch, chosen_by=chosen_by, sha256=sha256)
        self._write_json(_METRICS, metrics)
        finished = record.model_copy(update={"outcome": outcome})
        self._write_json(_RECORD, finished.model_dump(mode="json"))

    def read_record(self) -> RunRecord:
        path = self.path / _RECORD
        if not path.is_file():
            raise PrimError(
                f"No run at {self.path}: it has no {_RECORD}. Name a folder that "
                "`primtrain run` wrote."
            )
        with _damage_reported(path):
            fields = json.loads(path.read_bytes())
            if fields["format_version"] != RUN_FORMAT_VERSION:
                raise PrimError(
                    f"{path} is in run format {fields['format_version']}, but this release reads "
                    f"format {RUN_FORMAT_VERSION}. Upgrade primprep."
                )
            return RunRecord.model_validate(fields)

    def verify(self, outcome: Outcome) -> None:
        """Check that the weights and the vocabulary are those that the run finished with."""
        for name in (_WEIGHTS, _VOCABULARY):
            with _damage_reported(self.path / name):
                if file_sha256(self.path / name) != outcome.sha256.get(name):
                    raise PrimError(f"{self.path / name} changed after the run ended. {_REMEDY}")

    def read_vocabulary(self) -> Vocabulary:
        with _damage_reported(self.path / _VOCABULARY):
            return Vocabulary(json.loads((self.path / _VOCABULARY).read_bytes()))

    def load_checkpoint(self, model: nn.Module) -> None:
        path = self.path / _WEIGHTS
        with _damage_reported(path):
            weights = safetensors.torch.load_file(path)
        try:
            model.load_state_dict(weights)
        except RuntimeError as error:
            raise PrimError(f"{path} does not fit the model in {_RECORD}. {_REMEDY}") from error

    def _refuse_other_files(self) -> None:
        if not self.path.exists() or (self.path / _RECORD).exists():
            return
        if not self.path.is_dir() or any(entry.name != _LOCK for entry in self.path.iterdir()):
            raise PrimError(f"{self.path} holds something other than a run. Choose another --out.")

    def _refuse_different_run(self, record: RunRecord) -> None:
        earlier = self.read_record()
        if earlier.outcome and not earlier.same_experiment(record):
            raise PrimError(
                f"{self.path} holds a finished run with other settings or data. Choose another "
                "--out, or replace it with --overwrite."
            )

    def _write_json(self, name: str, value: object) -> None:
        with atomic_path(self.path / name) as partial:
            partial.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n")


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise PrimError(f"{path} is missing. {_REMEDY}") from None
    except (ValueError, KeyError, TypeError, SafetensorError) as error:
        raise PrimError(f"{path} is damaged. {_REMEDY}") from error
