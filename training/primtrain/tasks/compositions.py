"""Predict a caption's modifier and noun. Both are hidden, and predicted in one pass."""

import pyarrow as pa
import torch
from torch import nn
from torch.nn import functional as F

from primschema import Dataset
from primschema._shared.console import warn
from primschema.tasks import COMPOSITIONS
from primtrain.data.pair_batches import InputLimits, PairBatch, PairBatcher
from primtrain.data.vocabulary import UNKNOWN, Vocabulary
from primtrain.evaluation.compositions import LOSSES, WORDS, CompositionBenchmark
from primtrain.models import ModelConfig
from primtrain.models.presets import select_presets
from primtrain.objectives import Hyperparameters, Method
from primtrain.objectives.episodic import FirstOrderMaml, Maml, Reptile
from primtrain.objectives.finetune import Finetuning
from primtrain.objectives.pretrain import Pretraining
from primtrain.tasks.base import BaseTask, Lexicon, check_logits

_PRETRAIN = Method("pretrain", Pretraining)
_MAML = Method("maml", Maml, _PRETRAIN, has_inner_loop=True)


class CompositionTask(BaseTask[CompositionBenchmark, PairBatch]):
    format = COMPOSITIONS
    metric = CompositionBenchmark.measures[0]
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
        return pa.table([words[::2], words[1::2], losses[::2], losses[1::2]], [*WORDS, *LOSSES])
