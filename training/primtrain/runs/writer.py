"""Write a run's folder, from the start or from where an earlier attempt stopped."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Self

import safetensors.torch
from filelock import FileLock, Timeout

from primschema import PrimError
from primschema._shared.console import say, warn
from primschema._shared.files import atomic_path
from primschema.hashing import digest, file_sha256
from primtrain.clip import is_clip
from primtrain.evaluation.result_files import write_json
from primtrain.evaluation.results import METRICS, PAIRS, SCORES, Results
from primtrain.loop.snapshots import ResumePoint, Snapshot, Tensors
from primtrain.loop.trainer import Recorder
from primtrain.runs.folder import (
    PREDICTIONS,
    PRETRAINED_WEIGHTS,
    RECORD,
    SENSITIVITY,
    TUNED_CLIP,
    VOCABULARY,
    WEIGHTS,
    RunFolder,
    damage_reported,
)
from primtrain.runs.logs import RunLog
from primtrain.runs.record import Outcome, RunRecord

_RESUME = "resume.safetensors"
_LOCK = ".lock"
_CHECKPOINT_FILES = (PREDICTIONS, SENSITIVITY, "sensitivity.png")
_RUN_FILES = (METRICS, SCORES, PAIRS, *_CHECKPOINT_FILES, _RESUME, WEIGHTS, PRETRAINED_WEIGHTS)


class RunRecorder(Recorder):
    """Receives all that a run saves. This base class discards it, for ranks that do not write."""

    def begin_phase(self, name: str, earlier_epochs: list[int]) -> None: ...

    def save_pretrained(self, weights: Tensors) -> None: ...

    def finish(self, results: Results, epochs: list[int], chosen_by: str) -> None: ...


class RunWriter(RunRecorder):
    """The leader's recorder. It locks the folder against other runs until it is closed."""

    def __init__(self, path: Path, record: RunRecord, overwrite: bool) -> None:
        self.path = path
        self._folder = RunFolder(path)
        self._record = record
        self._phase = ""
        self._earlier_epochs: list[int] = []
        self._refuse_other_files()
        path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as resources:
            try:
                resources.enter_context(FileLock(path / _LOCK).acquire(blocking=False))
            except Timeout:
                raise _Busy(f"Another run is writing to {path}. Choose another `out=`.") from None
            self.resume_point = resume = None if overwrite else self._find_resume_point()
            self._clear(keep_progress=resume is not None)
            self.pretrained = self._folder.read_pretrained()
            self._log = resources.enter_context(
                closing(RunLog(path, resume.log_lines if resume else 0))
            )
            self._resources = resources.pop_all()

    @classmethod
    def numbered(cls, path: Path, record: RunRecord, overwrite: bool) -> Self:
        """Use the first of `path`, `path`-2, ... that is free or holds this run unfinished."""
        path.parent.mkdir(parents=True, exist_ok=True)
        for candidate in numbered_paths(path):
            try:
                candidate.mkdir()
            except FileExistsError:
                if not _is_unfinished(candidate, record):
                    continue
            with suppress(_Busy):
                return cls(candidate, record, overwrite)
        raise AssertionError("The numbers never end")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def begin_phase(self, name: str, earlier_epochs: list[int]) -> None:
        self._phase, self._earlier_epochs = name, list(earlier_epochs)

    def log(self, event: str, epoch: int, step: int, figures: dict[str, float]) -> None:
        self._log.add(self._phase, event, epoch, step, figures)

    def save_checkpoint(self, weights: Tensors, epoch: int) -> None:
        about = {"checkpoint": f"{self._phase} epoch {epoch}"}
        self._write(WEIGHTS, safetensors.torch.save(weights, about))

    def save_pretrained(self, weights: Tensors) -> None:
        self._write(PRETRAINED_WEIGHTS, safetensors.torch.save(weights))

    def save_snapshot(self, take: Callable[[], Snapshot]) -> None:
        self._write(_RESUME, ResumePoint(take(), self._earlier_epochs, self._log.lines).to_bytes())

    def finish(self, results: Results, epochs: list[int], chosen_by: str) -> None:
        """`epochs` has the epoch that each phase kept."""
        names = filter(self._folder.has, (WEIGHTS, VOCABULARY, PRETRAINED_WEIGHTS))
        outcome = Outcome(
            epoch=epochs[-1],
            pretrained_epoch=epochs[0] if len(epochs) > 1 else None,
            chosen_by=chosen_by,
            sha256={name: file_sha256(self.path / name) for name in names},
        )
        for name in _CHECKPOINT_FILES:  # These would describe an earlier checkpoint.
            (self.path / name).unlink(missing_ok=True)
        results.write(self.path)
        self._write_record(self._record.model_copy(update={"outcome": outcome}))
        (self.path / _RESUME).unlink(missing_ok=True)

    def _find_resume_point(self) -> ResumePoint | None:
        if not self._folder.has(RECORD):
            return None
        earlier, has_progress = self._folder.read_record(), self._folder.has(_RESUME)
        if not earlier.same_experiment(self._record) and (earlier.outcome or has_progress):
            raise PrimError(
                f"{self.path} holds {'a finished' if earlier.outcome else 'an unfinished'} run "
                f"that differs in {earlier.differences(self._record)}. Choose another `out=`, or "
                "replace it with `overwrite=True`."
            )
        if earlier.outcome or not has_progress:
            return None
        if earlier.code and earlier.code != self._record.code:
            warn("The run resumes with other code than it began with. See `overwrite=True`.")
            # Neither version alone made this run.
            mixed = digest([earlier.code, self._record.code])
            self._record = self._record.model_copy(update={"code": mixed})
        with damage_reported(self.path / _RESUME, "Start afresh with `overwrite=True`."):
            return ResumePoint.read(self.path / _RESUME)

    def _clear(self, keep_progress: bool) -> None:
        for partial in self.path.glob(".*.partial"):
            partial.unlink()
        if not keep_progress:
            if self._folder.has(RECORD):
                say(f"Replacing the earlier run in {self.path}.")
            # Delete the results first, so that they never lie beside another run's record.
            for name in _RUN_FILES:
                (self.path / name).unlink(missing_ok=True)
            with suppress(PrimError, FileNotFoundError):
                if is_clip(self._folder.read_record().model.name):
                    shutil.rmtree(self.path / TUNED_CLIP)
        self._write_record(self._record)
        write_json(self.path / VOCABULARY, self._record.model.vocabulary)

    def _refuse_other_files(self) -> None:
        if not self.path.exists() or self._folder.has(RECORD):
            return
        if not self.path.is_dir() or any(
            entry.name != _LOCK and entry.suffix != ".partial" for entry in self.path.iterdir()
        ):
            raise PrimError(f"{self.path} holds something other than a run. Choose another `out=`.")

    def _write_record(self, record: RunRecord) -> None:
        write_json(self.path / RECORD, record.model_dump(mode="json"))

    def _write(self, name: str, data: bytes) -> None:
        # safetensors' save_file would leave a file that only its owner can read.
        with atomic_path(self.path / name) as partial:
            partial.write_bytes(data)


class _Busy(PrimError):
    pass


def earlier_runs(path: Path, numbered: bool) -> Iterator[RunRecord]:
    """The run in `path`; or, if `numbered`, the unfinished runs in `path`, `path`-2, and so on."""
    for candidate in takewhile(Path.exists, numbered_paths(path)) if numbered else [path]:
        with suppress(PrimError):
            record = RunFolder(candidate).read_record()
            if not (numbered and record.outcome):
                yield record


def numbered_paths(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_name(f"{path.name}-{number}") for number in count(2))


def _is_unfinished(path: Path, record: RunRecord) -> bool:
    try:
        found = RunFolder(path).read_record()
    except PrimError:
        return False
    return not found.outcome and found.same_experiment(record)
