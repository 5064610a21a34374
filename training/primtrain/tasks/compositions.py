"""Predict a caption's modifier and noun. Both are hidden, and predicted in one pass."""

import pyarrow as pa
import torch
from torch import nn
from torch.nn import functional as F

from primschema import Dataset, PrimError
from primschema._shared.console import warn
from primschema.manifest import PHRASES_NAME
from primschema.tasks import COMPOSITIONS
from primtrain.data.pair_batches import InputLimits, PairBatch, PairBatcher
from primtrain.data.vocabulary import UNKNOWN, Vocabulary
from primtrain.evaluation.benchmark import Predict
from primtrain.evaluation.compositions import LOSSES, STRENGTHS, WORDS, CompositionBenchmark
from primtrain.evaluation.correction import (
    DEFAULT_STRENGTHS,
    Correction,
    Strengths,
    candidate_columns,
    without_candidates,
)
from primtrain.models import ModelConfig
from primtrain.models.preset import Preset, Values, user_preset
from primtrain.models.presets import PLAIN_BERT, select_presets
from primtrain.objectives import Hyperparameters, Method
from primtrain.objectives.episodic import FirstOrderMaml, Maml, Reptile
from primtrain.objectives.finetune import Finetuning
from primtrain.objectives.pretrain import Pretraining
from primtrain.tasks.base import BaseTask, Lexicon, check_logits

_PRETRAIN = Method("pretrain", Pretraining)
_MAML = Method("maml", Maml, _PRETRAIN, has_inner_loop=True)


class CompositionTask(BaseTask[CompositionBenchmark, PairBatch]):
    format = COMPOSITIONS
    has_captions = True
    metric = CompositionBenchmark.measures[0]
    shown_beside = CompositionBenchmark.shown_beside
    criterion = "cross_entropy"  # It is less noisy than accuracy on a small split.
    higher_is_better = False
    max_default_epochs = 30
    models = select_presets("vlbert", "lxmert")
    methods = (
        _PRETRAIN,
        _MAML,
        Method("fomaml", FirstOrderMaml, _PRETRAIN, has_inner_loop=True),
        # With one inner step, Reptile would be ordinary training.
        Method("reptile", Reptile, _PRETRAIN, has_inner_loop=True, defaults={"inner_steps": 3}),
        Method("finetune", Finetuning, _PRETRAIN),
    )

    def default_method(self, dataset: Dataset, wants_episodes: bool) -> Method:
        if dataset.manifest.episodes or wants_episodes:
            return _MAML
        warn(f"{dataset.root} has no episodes, so this run only pre-trains.")
        return _PRETRAIN

    def benchmark(self, dataset: Dataset) -> CompositionBenchmark:
        return CompositionBenchmark(dataset)

    def lexicon(self, benchmark: CompositionBenchmark, values: Hyperparameters) -> Lexicon:
        return Lexicon(benchmark.vocabulary)

    def batcher(
        self, benchmark: CompositionBenchmark, items: pa.Table, config: ModelConfig
    ) -> PairBatcher:
        limits = InputLimits(config.max_tokens, config.max_regions, config.visual_input)
        return PairBatcher(benchmark.dataset, items, Vocabulary(config.vocabulary), limits)

    def predict_batch(
        self, model: nn.Module, batch: PairBatch, items: pa.Table, config: ModelConfig
    ) -> pa.Table:
        shape = len(batch.labels), len(config.vocabulary)
        logits = check_logits(model(batch.inputs), shape, items)
        nats = F.cross_entropy(logits, batch.labels, ignore_index=UNKNOWN, reduction="none")
        losses = nats.where(batch.labels != UNKNOWN, torch.nan).double().cpu().numpy()
        words = [config.vocabulary[number] for number in logits.argmax(1).tolist()]
        columns = words[::2], words[1::2], losses[::2], losses[1::2]
        named = dict(zip((*WORDS, *LOSSES), columns, strict=True))
        return pa.table(named | candidate_columns(logits))

    def preset(self, model: str) -> Preset:
        return user_preset(model, like=PLAIN_BERT) if ":" in model else super().preset(model)

    def settle(self, benchmark: CompositionBenchmark, recorded: Values) -> Values:
        """A strength stays None if the dataset has validation pairs to choose it on."""
        if not recorded.get("correction"):
            return recorded
        settled, weight = dict(recorded), recorded["phrase_weight"]
        if obstacle := _why_no_phrases(benchmark.dataset, recorded):
            if weight:
                raise PrimError(f"`phrase_weight=` cannot be used, as {obstacle}.")
            settled["phrase_weight"] = 0.0
        elif weight != 0:
            settled["phrases_sha256"] = benchmark.dataset.manifest.files[PHRASES_NAME].sha256
        if not (benchmark.groups.get("val") and benchmark.groups.get("val_novel")):
            defaults = DEFAULT_STRENGTHS._asdict()
            settled |= {name: defaults[name] for name in STRENGTHS if settled[name] is None}
        return settled

    def postprocessing(
        self,
        benchmark: CompositionBenchmark,
        config: ModelConfig,
        recorded: Values,
        predict: Predict,
    ) -> Predict:
        if not recorded.get("correction"):
            return lambda group: without_candidates(predict(group))
        correction = Correction(benchmark, config.vocabulary, recorded.get("phrases_sha256"))
        strengths = Strengths(*(recorded[name] for name in STRENGTHS))
        if None in strengths:
            tried = correction.search(predict, *strengths)
            strengths = max(tried, key=lambda each: tried[each].harmonic_mean)
        return lambda group: correction.apply(benchmark.groups[group], predict(group), strengths)


def _why_no_phrases(dataset: Dataset, recorded: Values) -> str | None:
    """An ablation, or a trial of other features, must not get CLIP's view by the back door."""
    if PHRASES_NAME not in dataset.manifest.files:
        return f"{dataset.root} has no phrases. A build with CLIP's features stores them"
    if recorded.get("features"):
        return "`features=` replaces CLIP's"
    if recorded.get("visual_input") == "none":
        return "`visual_input='none'` hides the image"
    return None
