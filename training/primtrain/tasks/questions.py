"""Answer a question about an image's regions, with one of the training answers."""

from collections.abc import Callable

import pyarrow as pa
from torch import nn

from primtrain.data.draws import Rows
from primtrain.data.effect_items import EffectBatch, Questions
from primtrain.evaluation.answers import AnswerBenchmark
from primtrain.settings import RunSettings
from primtrain.tasks.task import Lexicon, Task, checked


class QuestionTask(Task[AnswerBenchmark, EffectBatch]):
    criterion = "accuracy"

    @classmethod
    def lexicon(cls, benchmark: AnswerBenchmark, settings: RunSettings) -> Lexicon:
        answers = tuple(benchmark.answers[: settings.max_answers])
        return super().lexicon(benchmark, settings)._replace(answers=answers)

    def items(self, table: pa.Table) -> Questions:
        return Questions(self.benchmark.dataset, table, self._vocabulary, self._config.answers)

    def _loader(self, items: pa.Table) -> Callable[[Rows], EffectBatch]:
        return self.items(items).test_batch

    def _predict(self, model: nn.Module, batch: EffectBatch, items: pa.Table) -> pa.Table:
        answers = self._config.answers
        logits = checked(model(*batch.inputs), (items.num_rows, len(answers)), items)
        return pa.table({"answer": [answers[number] for number in logits.argmax(1).tolist()]})
