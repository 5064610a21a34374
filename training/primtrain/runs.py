"""The run folder: a released format, which every later release must open."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Self

import safetensors.torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from torch import nn

from primschema import PrimError
from primschema.hashing import file_sha256
from primschema.support.console import say
from primschema.support.files import atomic_path
from primtrain.data.vocabulary import Vocabulary
from primtrain.evaluation import Metrics, Rows
from primtrain.evaluation.tables import write_csv
from primtrain.logs import StageLog, clear_logs
from primtrain.loop import Recorder
from primtrain.records import RUN_FORMAT_VERSION, Origin, Outcome, RunRecord

_RECORD = "run.json"
_VOCABULARY = "vocabulary.json"
_WEIGHTS = "model.safetensors"
_PRETRAINED = "pretrained.safetensors"
_METRICS = "metrics.json"
_PAIRS = "pairs.csv"
_LOCK = ".lock"

_REMEDY = "Copy the run again, or train it again."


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
            for name in (_METRICS, _PAIRS, _WEIGHTS, _PRETRAINED):
                (self.path / name).unlink(missing_ok=True)
            clear_logs(self.path)
            self._write_json(_RECORD, record.model_dump(mode="json"))
            self._write_json(_VOCABULARY, vocabulary.tokens)
            yield

    @contextmanager
    def recording(self, stage: str) -> Iterator[Recorder]:
        def save_checkpoint(model: nn.Module, epoch: int) -> None:
            self._save(_WEIGHTS, model, {"checkpoint": f"{stage} epoch {epoch}"})

        with closing(StageLog(self.path, stage)) as log:
            yield Recorder(log, save_checkpoint)

    def save_pretrained(self, model: nn.Module) -> None:
        self._save(_PRETRAINED, model)

    def finish(
        self, record: RunRecord, metrics: Metrics, pairs: Rows, epochs: list[int], chosen_by: str
    ) -> None:
        """`epochs` has the epoch that each stage kept."""
        names = [_WEIGHTS, _VOCABULARY, *([_PRETRAINED] if self.has_pretrained() else [])]
        outcome = Outcome(
            epoch=epochs[-1],
            pretrained_epoch=epochs[0] if len(epochs) > 1 else None,
            chosen_by=chosen_by,
            sha256={name: file_sha256(self.path / name) for name in names},
        )
        write_csv(self.path / _PAIRS, pairs)
        self._write_json(_METRICS, metrics)
        finished = record.model_copy(update={"outcome": outcome})
        self._write_json(_RECORD, finished.model_dump(mode="json"))

    def holds(self, record: RunRecord) -> bool:
        """Whether this very experiment has finished here."""
        if not (self.path / _RECORD).is_file():
            return False
        found = self.read_record()
        return found.outcome is not None and found.same_experiment(record)

    def has_pretrained(self) -> bool:
        return (self.path / _PRETRAINED).exists()

    def as_origin(self) -> Origin:
        weights = file_sha256(self.path / _WEIGHTS)
        return Origin(run=str(self.path.resolve()), weights_sha256=weights)

    def read_finished(self) -> RunRecord:
        record = self.read_record()
        if not record.outcome:
            raise PrimError(f"{self.path} has not finished. Let it end, or train it again.")
        self.verify(record.outcome)
        return record

    def read_metrics(self) -> Metrics:
        with _damage_reported(self.path / _METRICS):
            metrics: Metrics = json.loads((self.path / _METRICS).read_bytes())
        return metrics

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
        for name in (_WEIGHTS, _VOCABULARY, _PRETRAINED):
            if name == _PRETRAINED and name not in outcome.sha256 and not self.has_pretrained():
                continue
            with _damage_reported(self.path / name):
                if file_sha256(self.path / name) != outcome.sha256.get(name):
                    raise PrimError(f"{self.path / name} changed after the run ended. {_REMEDY}")

    def read_vocabulary(self) -> Vocabulary:
        with _damage_reported(self.path / _VOCABULARY):
            return Vocabulary(json.loads((self.path / _VOCABULARY).read_bytes()))

    def load_checkpoint(self, model: nn.Module) -> None:
        self._load(_WEIGHTS, model)

    def load_pretrained(self, model: nn.Module) -> None:
        self._load(_PRETRAINED, model)

    def _save(self, name: str, model: nn.Module, metadata: dict[str, str] | None = None) -> None:
        # Not save_file, which leaves a file that only its owner can read.
        weights = safetensors.torch.save(model.state_dict(), metadata)
        with atomic_path(self.path / name) as partial:
            partial.write_bytes(weights)

    def _load(self, name: str, model: nn.Module) -> None:
        path = self.path / name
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
