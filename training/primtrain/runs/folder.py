"""Read a run's folder. Its layout is a released format, which every later release must open."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import nn

from primschema import PrimError
from primschema.hashing import digest, file_sha256
from primtrain.evaluation import Metrics
from primtrain.evaluation.results import METRICS
from primtrain.loop.snapshots import Tensors
from primtrain.runs.record import RUN_FORMAT_VERSION, Origin, RunRecord

RECORD = "run.json"
VOCABULARY = "vocabulary.json"
WEIGHTS = "model.safetensors"
PRETRAINED_WEIGHTS = "pretrained.safetensors"
PREDICTIONS = "predictions.jsonl"
TUNED_CLIP = "clip"
ZERO_SHOT = "zero-shot.json"
SENSITIVITY = "sensitivity.csv"

_REMEDY = "Copy the run again, or train it again."


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def has_finished(self, record: RunRecord) -> bool:
        """Whether the folder holds a finished run of this experiment."""
        if not self.has(RECORD):
            return False
        found = self.read_record()
        return found.outcome is not None and found.can_stand_for(record)

    def as_origin(self, stage: str = "final") -> Origin:
        name, key = self._file_of(stage), self.read_record().replicate_key()
        return Origin(
            run=str(self.path.resolve()),
            weights_sha256=file_sha256(self.path / name),
            experiment=key if name == WEIGHTS else digest([key, stage]),
            stage=stage,
        )

    def read_record(self) -> RunRecord:
        """Read run.json. The model's vocabulary is left empty."""
        path = self.path / RECORD
        if not path.is_file():
            raise PrimError(
                f"No run at {self.path}: it has no {RECORD}. Name a folder that "
                "`primtrain run` wrote."
            )
        with damage_reported(path):
            fields = json.loads(path.read_bytes())
            if fields["format_version"] != RUN_FORMAT_VERSION:
                raise PrimError(
                    f"{path} is in run format {fields['format_version']}, but this release reads "
                    f"format {RUN_FORMAT_VERSION}. Upgrade primprep."
                )
            return RunRecord.model_validate(fields)

    def read_verified(self) -> RunRecord:
        """Read run.json and the vocabulary. Refuse a finished run whose files have changed."""
        record = self.read_record()
        digests = record.outcome.sha256 if record.outcome else {}
        for name in (WEIGHTS, VOCABULARY, PRETRAINED_WEIGHTS) if digests else ():
            if name in digests or self.has(name):
                with damage_reported(self.path / name):
                    if file_sha256(self.path / name) != digests.get(name):
                        raise PrimError(
                            f"{self.path / name} changed after the run ended. {_REMEDY}"
                        )
        with damage_reported(self.path / VOCABULARY):
            tokens = tuple(json.loads((self.path / VOCABULARY).read_bytes()))
        model = record.model.model_copy(update={"vocabulary": tokens})
        return record.model_copy(update={"model": model})

    def read_finished(self) -> RunRecord:
        record = self.read_verified()
        if not record.outcome:
            raise PrimError(f"{self.path} has not finished. Train it again, and it will resume.")
        return record

    def read_metrics(self) -> Metrics:
        with damage_reported(self.path / METRICS):
            metrics: Metrics = json.loads((self.path / METRICS).read_bytes())
        return metrics

    def read_pretrained(self) -> Tensors | None:
        return self._read_weights(PRETRAINED_WEIGHTS) if self.has(PRETRAINED_WEIGHTS) else None

    def load_checkpoint(self, model: nn.Module, stage: str = "final") -> None:
        name = self._file_of(stage)
        try:
            model.load_state_dict(self._read_weights(name))
        except RuntimeError as error:
            raise PrimError(
                f"{self.path / name} does not fit the model in {RECORD}. {_REMEDY}"
            ) from error

    def _file_of(self, stage: str) -> str:
        if stage == "final" or self.read_record().settings.get("method") == "pretrain":
            return WEIGHTS
        if not self.has(PRETRAINED_WEIGHTS):
            raise PrimError(
                f"{self.path} did not train on episodes, so it has no pre-trained stage. Leave "
                "out `init_stage=`."
            )
        return PRETRAINED_WEIGHTS

    def _read_weights(self, name: str) -> Tensors:
        with damage_reported(self.path / name):
            return safetensors.torch.load((self.path / name).read_bytes())


@contextmanager
def damage_reported(path: Path, remedy: str = _REMEDY) -> Iterator[None]:
    """Turn the errors of reading a missing or damaged file into one that names the file."""
    try:
        yield
    except FileNotFoundError:
        raise PrimError(f"{path} is missing. {remedy}") from None
    except (ValueError, KeyError, TypeError, SafetensorError) as error:
        raise PrimError(f"{path} is damaged. {remedy}") from error
