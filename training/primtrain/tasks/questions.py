"""Answer a question about an image's regions, by choosing one of the training answers."""

import pyarrow as pa
from torch import nn
from torch.nn import functional as F

from primschema import Dataset, PrimError
from primschema.tasks import VQA
from primtrain.data.effect_batches import EffectBatch, QuestionBatcher
from primtrain.data.vocabulary import Vocabulary
from primtrain.evaluation.answers import AnswerBenchmark
from primtrain.models import ModelConfig
from primtrain.models.presets import select_presets
from primtrain.objectives import Hyperparameters
from primtrain.objectives.with_effects import effect_methods
from primtrain.tasks.base import BaseTask, Lexicon, check_logits


class QuestionTask(BaseTask[AnswerBenchmark, EffectBatch]):
    format = VQA
    metric = criterion = AnswerBenchmark.measures[0]
    models = select_presets("glt")
    methods = effect_methods("vqa", F.cross_entropy)

    def benchmark(self, dataset: Dataset) -> AnswerBenchmark:
        return AnswerBenchmark(dataset)

    def check(self, values: Hyperparameters) -> None:
        if values.effect_variant == "official":
            raise PrimError("`effect_variant='official'` is for grounding: that code has no VQA.")

    def lexicon(self, benchmark: AnswerBenchmark, values: Hyperparameters) -> Lexicon:
        answers = tuple(benchmark.answers[: values.max_answers])
        return super().lexicon(benchmark, values)._replace(answers=answers)

    def batcher(
        self, benchmark: AnswerBenchmark, items: pa.Table, config: ModelConfig
    ) -> QuestionBatcher:
        vocabulary, skip = Vocabulary(config.vocabulary), config.unknown_words == "skip"
        return QuestionBatcher(
            benchmark.dataset, items, vocabulary, config.answers, skip_unknown=skip
        )

    def predict_batch(
        self, model: nn.Module, batch: EffectBatch, items: pa.Table, config: ModelConfig
    ) -> pa.Table:
        answers = config.answers
        logits = check_logits(model(*batch.inputs), (items.num_rows, len(answers)), items)
        return pa.table({"answer": [answers[number] for number in logits.argmax(1).tolist()]})
