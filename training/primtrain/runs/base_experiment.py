"""What every kind of run does: open its folder, train or resume its phases, and score them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

import torch
from pydantic import JsonValue
from torch import nn

from primschema import Dataset, PrimError
from primschema._shared.console import say, warn
from primschema._shared.version import VERSION
from primtrain.data.episodes import Episodes
from primtrain.evaluation import PRETRAINED, Metrics
from primtrain.evaluation.results import Results, refuse_inside_dataset
from primtrain.loop.hardware import Hardware
from primtrain.loop.phases import Phase
from primtrain.loop.snapshots import ResumePoint, Tensors, weights_of
from primtrain.loop.trainer import Validation
from primtrain.runs.folder import RunFolder
from primtrain.runs.record import RunRecord
from primtrain.runs.run import Run
from primtrain.runs.writer import RunRecorder, RunWriter
from primtrain.settings import RunSettings


class ScoredItems(Protocol):
    """A `Benchmark`, or the tests of a CLIP model."""

    dataset: Dataset
    digest: str

    @property
    def groups(self) -> Collection[str]: ...


class ModelScorer(Protocol):
    def validation(self) -> Validation | None: ...

    def results(self, model: nn.Module, pretrained: Tensors | None) -> Results: ...


class BaseExperiment(ABC):
    """A run that is ready to train. Making one reads and checks its inputs, and writes nothing."""

    _settings: RunSettings
    hardware: Hardware
    benchmark: ScoredItems
    record: RunRecord
    ignored: frozenset[str]
    """The given settings that have no effect on this run."""
    own_classes: Sequence[type] = ()
    """A user's task and model, if the run has any."""
    episodes: Episodes | None = None

    @abstractmethod
    def initial_model(self) -> nn.Module: ...

    @abstractmethod
    def phases(self) -> list[Phase]: ...

    @abstractmethod
    def scorer(self) -> ModelScorer: ...

    @abstractmethod
    def _default_name(self) -> str:
        """The model and the method, as they stand in the name of a folder in runs/."""

    def finalise(self, model: nn.Module) -> None:  # noqa: B027
        """Turn the chosen checkpoint, in place, into the model that is scored."""

    def _export(self, path: Path) -> None:  # noqa: B027
        """Write any more files of the trained model into the run's folder."""

    def run(self) -> Run:
        model, ranks = self.initial_model(), self.hardware.ranks
        recorder = RunRecorder()
        with ExitStack() as resources:

            def open_folder() -> tuple[Path, ResumePoint | None, Tensors | None]:
                nonlocal recorder
                recorder = writer = resources.enter_context(self._open_writer())
                weights = sum(parameter.numel() for parameter in model.parameters())
                say(
                    f"Training {self.record.model.name} ({weights:,} weights) on "
                    f"{self.record.dataset}, on {ranks.count} x {self.hardware.device.type}, "
                    f"into {writer.path}."
                )
                return writer.path, writer.resume_point, writer.pretrained

            path, resume, pretrained = ranks.on_leader(open_folder)
            self._train(model, path, recorder, resume, pretrained)
            run = ranks.on_leader(lambda: Run(path))
        _warn_if_episodes_harmed(run.metrics, str(self.record.settings["method"]))
        return run

    def score_again(self, path: Path) -> None:
        """Replace the metrics of this experiment's finished run, as when they lack the tests."""
        folder, model = RunFolder(path), self.initial_model()
        folder.load_checkpoint(model)
        self.finalise(model)
        predictor = self.scorer()
        predictor.results(model, folder.read_pretrained()).write(path)

    def _train(
        self,
        model: nn.Module,
        path: Path,
        recorder: RunRecorder,
        resume: ResumePoint | None,
        pretrained: Tensors | None,
    ) -> None:
        predictor = self.scorer()
        validation = predictor.validation()
        if not validation:
            warn("val has no item that can choose a checkpoint, so the last epoch is kept.")
        chosen_by = f"val {validation.criterion}" if validation else "being the last"

        kept, phases = list(resume.earlier_epochs) if resume else [], self.phases()
        for phase in phases[len(kept) :]:
            if self.episodes and phase is phases[-1] and not resume:
                pretrained = weights_of(model)
                recorder.save_pretrained(pretrained)
            recorder.begin_phase(phase.plan.name, kept)
            trainer = phase.trainer(model, recorder)
            if resume:
                say(f"Resuming {phase.plan.name} after step {resume.snapshot.progress.steps:,}.")
                trainer.resume(resume.snapshot)
                resume = None
            kept.append(trainer.fit(validation))
            say(f"{phase.plan.name}: kept epoch {kept[-1]}, chosen by {chosen_by}.")

        self.finalise(model)
        self.hardware.ranks.on_leader(lambda: self._export(path))
        results = predictor.results(model, pretrained)
        # The other ranks wait, as a study's next run reads this one's files.
        self.hardware.ranks.on_leader(lambda: recorder.finish(results, kept, chosen_by))

    def _environment(self) -> dict[str, JsonValue]:
        return {
            "primprep": VERSION,
            "torch": str(torch.__version__),
            "device": self.hardware.device.type,
            "threads": torch.get_num_threads(),
            "ranks": self.hardware.ranks.count,
        }

    def _path(self) -> Path:
        settings, root = self._settings, Path(self.record.dataset)
        name = f"{root.name}-{self._default_name()}-seed{settings.seed}"
        return settings.out or Path("runs", name)

    def _open_writer(self) -> RunWriter:
        settings, path = self._settings, self._path()
        refuse_inside_dataset(path, self.benchmark.dataset)
        if not settings.out:
            return RunWriter.numbered(path, self.record, settings.overwrite)
        if settings.init and path.resolve() == settings.init.resolve():
            raise PrimError(f"{path} is the run that `init=` starts from. Choose another `out=`.")
        return RunWriter(path, self.record, settings.overwrite)


def _warn_if_episodes_harmed(metrics: Metrics, method: str) -> None:
    if metrics.get("val", {}).get("cross_entropy_change", 0) > 0:
        before, after = (metrics[split]["cross_entropy"] for split in (f"{PRETRAINED}val", "val"))
        warn(
            f"{method} raised the cross-entropy on val from {before:.4f} to {after:.4f}. "
            "Both models are reported."
        )
