"""`primtrain run`: the data, a model, its stages and a run folder, put together."""

from contextlib import ExitStack
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import torch
from torch import nn

from primschema import Dataset, PrimError
from primschema._shared.console import say, warn
from primschema.hashing import digest, draw, file_sha256
from primtrain.data.effect_items import EFFECT_COLUMNS
from primtrain.data.episodes import Episodes
from primtrain.data.fingerprint import digest_columns
from primtrain.data.masks import mask_rates
from primtrain.evaluation import PRETRAINED, Metrics
from primtrain.evaluation.results import Results, refuse_inside_dataset
from primtrain.loop.hardware import Hardware
from primtrain.loop.phases import plan_phases
from primtrain.loop.snapshots import ResumePoint, Tensors, weights_of
from primtrain.models import ModelConfig, build_model
from primtrain.runs.folder import RunFolder
from primtrain.runs.record import RunRecord
from primtrain.runs.resolution import decisive, model_shape, settle, uses_episodes
from primtrain.runs.writer import Attempt, RunWriter
from primtrain.settings import RunSettings
from primtrain.tasks import TASKS, open_benchmark
from primtrain.tasks.task import Lexicon


class Experiment:
    """One run. Making it reads and checks all that it needs, and writes nothing."""

    def __init__(self, settings: RunSettings) -> None:
        self.hardware = Hardware.choose(settings.device, settings.workers, settings.precision)
        self._dataset = dataset = Dataset(settings.dataset)
        self._init = RunFolder(settings.init) if settings.init else None
        start = self._init.read_finished() if self._init else None
        self.settings = settings = settle(settings, dataset, start.model if start else None)

        benchmark, task_class = open_benchmark(dataset), TASKS[dataset.manifest.task]
        self._word_vectors = None
        if start:
            # A model from other items may have trained on this dataset's held-out ones.
            start.refuse_other_data(benchmark.fingerprints, dataset, "Train without --init.")
            config = start.model.model_copy(update={"dropout": settings.dropout})
        else:
            lexicon = task_class.lexicon(benchmark, settings)
            config, self._word_vectors = self._configure(lexicon), lexicon.vectors
        self.task = task_class(benchmark, config, self.hardware)
        self.episodes = None
        if uses_episodes(settings):
            assert settings.episodes and settings.shots
            ids = benchmark.train["item_id"]
            self.episodes = Episodes.read(dataset, ids, settings.episodes, settings.shots)
        self.record = self._describe(config)

    def initial_model(self) -> nn.Module:
        torch.manual_seed(draw(self.settings.seed, "torch"))
        model = build_model(self.record.model)
        if self._init:
            self._init.load_checkpoint(model)
        elif self._word_vectors is not None:
            model.get_parameter("word_vectors.weight").data.copy_(self._word_vectors)
        return model.to(self.hardware.device)

    def run(self) -> Metrics:
        model, settings, ranks = self.initial_model(), self.settings, self.hardware.ranks
        attempt = Attempt()
        with ExitStack() as resources:

            def take_folder() -> tuple[ResumePoint | None, Tensors | None]:
                nonlocal attempt
                attempt = writer = resources.enter_context(self._open_writer())
                weights = sum(parameter.numel() for parameter in model.parameters())
                say(
                    f"Training {settings.model} ({weights:,} weights) on {self.record.dataset}, "
                    f"on {ranks.count} x {self.hardware.device.type}, into {writer.path}."
                )
                return writer.resume_point, writer.pretrained

            resume, pretrained = ranks.on_leader(take_folder)
            results = self._train(model, attempt, resume, pretrained)
        _warn_of_harm(results.metrics, settings)
        return results.metrics

    def _train(
        self,
        model: nn.Module,
        attempt: Attempt,
        resume: ResumePoint | None,
        pretrained: Tensors | None,
    ) -> Results:
        validation = self.task.validation()
        if not validation:
            warn("val has no item that can choose a checkpoint, so the last epoch is kept.")
        chosen_by = f"val {validation.criterion}" if validation else "being the last"

        kept = list(resume.earlier_epochs) if resume else []
        stages = list(plan_phases(self.task, self.episodes, self.settings, self.hardware))
        for stage in stages[len(kept) :]:
            if self.episodes and stage is stages[-1] and not resume:
                pretrained = weights_of(model)
                attempt.save_pretrained(pretrained)
            attempt.begin_stage(stage.plan.name, kept)
            trainer = stage.trainer(model, attempt)
            if resume:
                say(f"Resuming {stage.plan.name} after step {resume.snapshot.progress.steps:,}.")
                trainer.resume(resume.snapshot)
                resume = None
            kept.append(trainer.fit(validation))
            say(f"{stage.plan.name}: kept epoch {kept[-1]}, chosen by {chosen_by}.")

        results = Results.of_model(self.task, model, pretrained)
        # The other ranks wait, as a study's next run reads this one's files.
        self.hardware.ranks.on_leader(lambda: attempt.finish(results, kept, chosen_by))
        return results

    def _configure(self, lexicon: Lexicon) -> ModelConfig:
        fields = model_shape(self.settings, self._dataset.manifest.task)
        if lexicon.answers:
            fields["answers"] = lexicon.answers
        if lexicon.vectors is not None:
            fields |= {"word_dim": lexicon.vectors.shape[1], "frozen_words": True}
        return ModelConfig(
            vocabulary=tuple(lexicon.vocabulary.tokens),
            vocabulary_size=len(lexicon.vocabulary),
            feature_dim=self._dataset.manifest.feature_dim,
            **fields,
        )

    def _describe(self, config: ModelConfig) -> RunRecord:
        dataset, benchmark = self._dataset, self.task.benchmark
        settings = self.settings.model_copy(update={"precision": self.hardware.precision})
        recorded, effects = decisive(settings, dataset.manifest.task), None
        if settings.glove and self._word_vectors is not None:
            recorded["glove_sha256"] = file_sha256(settings.glove)
        if settings.method == "effects":
            stored = digest_columns(benchmark.train, EFFECT_COLUMNS)
            effects = digest([stored, asdict(mask_rates(dataset))])
        return RunRecord(
            task=dataset.manifest.task,
            dataset=dataset.root,
            splits=benchmark.fingerprints,
            episodes=self.episodes.digest if self.episodes else None,
            effects=effects,
            init=self._init.as_origin() if self._init else None,
            model=config,
            settings=recorded,
            environment={
                "primprep": version("primprep"),
                "torch": str(torch.__version__),
                "device": self.hardware.device.type,
                "threads": torch.get_num_threads(),
                "ranks": self.hardware.ranks.count,
            },
        )

    def _open_writer(self) -> RunWriter:
        settings, root = self.settings, Path(self._dataset.root)
        model = str(settings.model).rpartition(":")[2]
        name = f"{root.name}-{model}-{settings.method}-seed{settings.seed}"
        path = settings.out or Path("runs", name)
        refuse_inside_dataset(path, self._dataset)
        if not settings.out:
            return RunWriter.numbered(path, self.record, settings.overwrite)
        if settings.init and path.resolve() == settings.init.resolve():
            raise PrimError(f"{path} is the run that --init starts from. Choose another --out.")
        return RunWriter(path, self.record, settings.overwrite)


def _warn_of_harm(metrics: Metrics, settings: RunSettings) -> None:
    if metrics.get("val", {}).get("cross_entropy_change", 0) > 0:
        before, after = (metrics[split]["cross_entropy"] for split in (f"{PRETRAINED}val", "val"))
        warn(
            f"{settings.method} made val worse: its cross-entropy rose from {before:.4f} to "
            f"{after:.4f}. Both models are reported."
        )
