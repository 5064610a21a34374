"""Train one run: put together its data, its model, its phases and its folder."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import torch
from torch import nn

from primschema import Dataset, PrimError
from primschema._shared.console import say, warn
from primschema._shared.version import VERSION
from primschema.hashing import digest, draw, file_sha256
from primschema.storage import as_url
from primtrain.data.episodes import Episodes
from primtrain.data.fingerprint import digest_columns, digest_layout
from primtrain.data.layer_features import with_features
from primtrain.data.masks import EFFECT_COLUMNS, mask_rates
from primtrain.evaluation import PRETRAINED, Metrics
from primtrain.evaluation.results import refuse_inside_dataset
from primtrain.loop.hardware import Hardware
from primtrain.loop.phases import Phase, plan_phases
from primtrain.loop.snapshots import ResumePoint, Tensors, weights_of
from primtrain.models import ModelConfig
from primtrain.runs.folder import RunFolder
from primtrain.runs.own_code import digest_classes, own_classes
from primtrain.runs.record import RunRecord
from primtrain.runs.resolution import STREAM_SETTINGS, choose_values
from primtrain.runs.run import Run
from primtrain.runs.writer import RunRecorder, RunWriter, earlier_runs
from primtrain.settings import RunSettings
from primtrain.tasks import find_task
from primtrain.tasks.base import Lexicon
from primtrain.tasks.predictor import Predictor


class Experiment:
    """A run that is ready to train. Making one reads and checks its inputs, and writes nothing."""

    def __init__(self, settings: RunSettings, validation_only: bool = False) -> None:
        self.hardware = Hardware.choose(settings.device, settings.workers, settings.precision)
        self._init = RunFolder(settings.init) if settings.init else None
        dataset = Dataset(settings.dataset)
        start = self._init.read_finished() if self._init else None
        if start and start.features and not settings.features:
            settings = settings.model_copy(update={"features": start.features})
        self._settings = settings
        self._dataset = dataset = with_features(dataset, settings.features)
        self.task = task = find_task(dataset.manifest.task)
        self.benchmark = benchmark = task.benchmark(dataset)
        if validation_only:
            benchmark.leave_out_tests()
        self.choices = choose_values(settings, task, dataset, start.model if start else None)
        values = self.choices.hyperparameters

        self._word_vectors = None
        if start:
            # A model from other items may have trained on this dataset's held-out ones.
            start.refuse_other_data(benchmark.fingerprints, dataset, "Train without `init=`.")
            dropout = self.choices.model_fields["dropout"]
            self.config = start.model.model_copy(update={"dropout": dropout})
        else:
            lexicon = task.lexicon(benchmark, values)
            self.config, self._word_vectors = self._configure(lexicon), lexicon.vectors
        self.episodes = None
        if self.choices.method.uses_episodes:
            assert values.episodes and values.shots
            ids = benchmark.train["item_id"]
            self.episodes = Episodes.read(dataset, ids, values.episodes, values.shots)
        self.record = self._describe()
        streamed = self._with_streaming(self.record)
        self._streams = self.hardware.ranks.on_leader(lambda: self._should_stream(streamed))
        if self._streams:
            self.record = streamed
        elif unused := settings.model_fields_set & STREAM_SETTINGS - {"stream"}:
            names = ", ".join(f"`{name}=`" for name in sorted(unused))
            warn(f"This run does not stream, so it makes no use of {names}.")

    def initial_model(self) -> nn.Module:
        torch.manual_seed(draw(self._settings.seed, "torch"))
        model = self.task.build_model(self.config)
        if self._init:
            self._init.load_checkpoint(model, self._settings.init_stage)
        elif self._word_vectors is not None:
            model.get_parameter("word_vectors.weight").data.copy_(self._word_vectors)
        return model.to(self.hardware.device)

    def phases(self) -> list[Phase]:
        batcher = self.task.batcher(self.benchmark, self.benchmark.train, self.config)
        method, values = self.choices.method, self.choices.hyperparameters
        options = self._settings.model_dump(include=STREAM_SETTINGS - {"stream"})
        return list(
            plan_phases(
                method,
                batcher,
                self.episodes,
                values,
                self.hardware,
                from_scratch=not self._init,
                streaming=options if self._streams else None,
            )
        )

    def run(self) -> Run:
        model, ranks = self.initial_model(), self.hardware.ranks
        recorder = RunRecorder()
        with ExitStack() as resources:

            def open_folder() -> tuple[Path, ResumePoint | None, Tensors | None]:
                nonlocal recorder
                recorder = writer = resources.enter_context(self._open_writer())
                weights = sum(parameter.numel() for parameter in model.parameters())
                say(
                    f"Training {self.config.name} ({weights:,} weights) on {self.record.dataset}, "
                    f"on {ranks.count} x {self.hardware.device.type}, into {writer.path}."
                )
                return writer.path, writer.resume_point, writer.pretrained

            path, resume, pretrained = ranks.on_leader(open_folder)
            self._train(model, recorder, resume, pretrained)
            run = ranks.on_leader(lambda: Run(path))
        _warn_if_episodes_harmed(run.metrics, self.choices.method.name)
        return run

    def score_again(self, path: Path) -> None:
        """Replace the metrics of this experiment's finished run, as when they lack the tests."""
        folder, model = RunFolder(path), self.initial_model()
        folder.load_checkpoint(model)
        predictor = self._predictor()
        predictor.results(model, folder.read_pretrained()).write(path)

    def _train(
        self,
        model: nn.Module,
        recorder: RunRecorder,
        resume: ResumePoint | None,
        pretrained: Tensors | None,
    ) -> None:
        predictor = self._predictor()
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

        results = predictor.results(model, pretrained)
        # The other ranks wait, as a study's next run reads this one's files.
        self.hardware.ranks.on_leader(lambda: recorder.finish(results, kept, chosen_by))

    def _predictor(self) -> Predictor:
        recorded = self.record.settings
        return Predictor(self.task, self.benchmark, self.config, self.hardware, recorded)

    def _configure(self, lexicon: Lexicon) -> ModelConfig:
        fields = dict(self.choices.model_fields)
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

    def _describe(self) -> RunRecord:
        dataset, recorded, effects = self._dataset, dict(self.choices.recorded), None
        if "precision" in recorded:
            recorded["precision"] = self.hardware.precision  # What "auto" came to.
        if glove := self.choices.hyperparameters.glove:
            recorded["glove_sha256"] = file_sha256(glove)
        if self.choices.method.uses_effects:
            stored = digest_columns(self.benchmark.train, EFFECT_COLUMNS)
            effects = digest([stored, asdict(mask_rates(dataset))])
        return RunRecord(
            task=dataset.manifest.task,
            dataset=dataset.root,
            splits=self.benchmark.fingerprints,
            episodes=self.episodes.digest if self.episodes else None,
            effects=effects,
            code=digest_classes(own_classes(self.task, self.config.name)),
            init=self._init.as_origin(self._settings.init_stage) if self._init else None,
            model=self.config,
            settings=self.task.settle(self.benchmark, recorded),
            environment={
                "primprep": VERSION,
                "torch": str(torch.__version__),
                "device": self.hardware.device.type,
                "threads": torch.get_num_threads(),
                "ranks": self.hardware.ranks.count,
            },
        )

    def _with_streaming(self, record: RunRecord) -> RunRecord:
        """A stream's order also depends on its buffer, and on how the items lie in the shards."""
        settings = record.settings | {
            "stream": True,
            "shuffle_buffer": self._settings.shuffle_buffer,
            "shard_layout": digest_layout(self.benchmark.train),
        }
        return record.model_copy(update={"settings": settings})

    def _should_stream(self, streamed: RunRecord) -> bool:
        settings = self._settings
        if not self.choices.method.uses_items(from_scratch=not self._init):
            return False
        if settings.stream is not None:
            return settings.stream
        # The two ways differ in order, so a run goes on as it began, wherever its dataset is now.
        for earlier in () if settings.overwrite else earlier_runs(self._path(), not settings.out):
            if earlier.same_experiment(self.record) or earlier.same_experiment(streamed):
                return "stream" in earlier.settings
        return bool(settings.cache or as_url(self._dataset.root))

    def _path(self) -> Path:
        settings, root = self._settings, Path(self._dataset.root)
        model = self.config.name.rpartition(":")[2]
        name = f"{root.name}-{model}-{self.choices.method.name}-seed{settings.seed}"
        return settings.out or Path("runs", name)

    def _open_writer(self) -> RunWriter:
        settings, path = self._settings, self._path()
        refuse_inside_dataset(path, self._dataset)
        if not settings.out:
            return RunWriter.numbered(path, self.record, settings.overwrite)
        if settings.init and path.resolve() == settings.init.resolve():
            raise PrimError(f"{path} is the run that `init=` starts from. Choose another `out=`.")
        return RunWriter(path, self.record, settings.overwrite)


def _warn_if_episodes_harmed(metrics: Metrics, method: str) -> None:
    if metrics.get("val", {}).get("cross_entropy_change", 0) > 0:
        before, after = (metrics[split]["cross_entropy"] for split in (f"{PRETRAINED}val", "val"))
        warn(
            f"{method} made val worse: its cross-entropy rose from {before:.4f} to "
            f"{after:.4f}. Both models are reported."
        )
