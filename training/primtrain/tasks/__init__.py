"""What joins a kind of dataset to its models: their input, and their output as predictions."""

from primschema import Dataset
from primtrain.evaluation.answers import AnswerBenchmark
from primtrain.evaluation.benchmark import Benchmark
from primtrain.evaluation.compositions import CompositionBenchmark
from primtrain.evaluation.moments import MomentBenchmark
from primtrain.tasks.compositions import CompositionTask
from primtrain.tasks.grounding import GroundingTask
from primtrain.tasks.questions import QuestionTask
from primtrain.tasks.task import AnyTask

TASKS: dict[str, type[AnyTask]] = {
    "compositions": CompositionTask,
    "vqa": QuestionTask,
    "tvg": GroundingTask,
}
_BENCHMARKS: dict[str, type[Benchmark]] = {
    "compositions": CompositionBenchmark,
    "vqa": AnswerBenchmark,
    "tvg": MomentBenchmark,
}


def open_benchmark(dataset: Dataset) -> Benchmark:
    return _BENCHMARKS[dataset.manifest.task](dataset)
