"""Put together one run: its data, its model, its phases and its record."""

from dataclasses import asdict

import torch
from torch import nn

from primschema import Dataset
from primschema._shared.console import warn
from primschema.hashing import digest, draw, file_sha256
from primschema.storage import as_url
from primtrain.data.episodes import Episodes
from primtrain.data.fingerprint import digest_columns, digest_layout
from primtrain.data.layer_features import with_features
from primtrain.data.masks import EFFECT_COLUMNS, mask_rates
from primtrain.data.similarity import digest_similarity
from primtrain.evaluation.benchmark import Benchmark
from primtrain.loop.hardware import Hardware
from primtrain.loop.phases import Phase, plan_phases
from primtrain.models import ModelConfig
from primtrain.models.preset import Values
from primtrain.runs.base_experiment import BaseExperiment
from primtrain.runs.folder import RunFolder
from primtrain.runs.own_code import digest_classes, own_classes
from primtrain.runs.record import RunRecord
from primtrain.runs.resolution import (
    STREAM_SETTINGS,
    choose_values,
    defaults_after,
    first_release_defaults,
)
from primtrain.runs.writer import earlier_runs
from primtrain.settings import RunSettings
from primtrain.tasks import find_task
from primtrain.tasks.base import Lexicon
from primtrain.tasks.predictor import Predictor


class Experiment(BaseExperiment):
    """A run of one of a task's own models, or of a user's."""

    benchmark: Benchmark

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
        earlier = self.hardware.ranks.on_leader(self._earlier_defaults)
        if start:
            earlier = defaults_after(start, settings.profile) | earlier
        shape = start.model if start else None
        self.choices = choose_values(settings, task, dataset, shape, earlier)
        values, self.ignored = self.choices.hyperparameters, self.choices.ignored
        self.own_classes = own_classes(task, self.choices.model)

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

    def scorer(self) -> Predictor:
        recorded = self.record.settings
        return Predictor(self.task, self.benchmark, self.config, self.hardware, recorded)

    def _default_name(self) -> str:
        return f"{self.config.name.rpartition(':')[2]}-{self.choices.method.name}"

    def _earlier_defaults(self) -> Values:
        """The same command must resume a run, even if the defaults have changed since it began."""
        out, overwrite = self._settings.out, self._settings.overwrite
        found = next(earlier_runs(out, numbered=False), None) if out and not overwrite else None
        return first_release_defaults(found) if found and not found.outcome else {}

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
        similarity = None
        if self.config.similarity:
            similarity = digest_similarity(self.benchmark.splits, dataset.root)
        return RunRecord(
            task=dataset.manifest.task,
            dataset=dataset.root,
            splits=self.benchmark.fingerprints,
            episodes=self.episodes.digest if self.episodes else None,
            effects=effects,
            similarity=similarity,
            code=digest_classes(self.own_classes),
            init=self._init.as_origin(self._settings.init_stage) if self._init else None,
            model=self.config,
            settings=self.task.settle(self.benchmark, recorded),
            environment=self._environment(),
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
