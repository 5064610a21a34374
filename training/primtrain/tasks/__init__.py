"""The tasks. To add one, write a file here and a line in TASKS, or call `register_task`."""

from typing import TypeVar

import primschema
from primschema import Dataset, PrimError
from primschema._shared.plugins import Registry
from primtrain.evaluation.benchmark import Benchmark
from primtrain.tasks.base import AnyTask, BaseTask

TaskClass = TypeVar("TaskClass", bound=type[AnyTask])

TASKS: Registry[type[AnyTask]] = Registry(
    "task",
    "primtrain.tasks",
    {
        "compositions": "primtrain.tasks.compositions:CompositionTask",
        "vqa": "primtrain.tasks.questions:QuestionTask",
        "tvg": "primtrain.tasks.grounding:GroundingTask",
        "choices": "primtrain.tasks.choices:ChoiceTask",
    },
)


def register_task(task: TaskClass) -> TaskClass:
    """Let the trainer use a subclass of `Task`, for datasets whose task has its format's name.

    It returns the class, so it can be a decorator. It also registers the format with primschema.
    An installed package can instead name the class in the entry point group `primtrain.tasks`.
    """
    task_format = _instantiate(task).format
    TASKS.register(task_format.name, task)
    primschema.register_task(task_format)
    return task


def find_task(name: str) -> AnyTask:
    return _instantiate(TASKS[name])


def open_benchmark(dataset: Dataset) -> Benchmark:
    benchmark: Benchmark = find_task(dataset.manifest.task).benchmark(dataset)
    return benchmark


def _instantiate(task: type[AnyTask]) -> AnyTask:
    if not (isinstance(task, type) and issubclass(task, BaseTask)):
        raise PrimError(f"A task must be a subclass of primtrain.Task, and {task!r} is not.")
    return task()
