"""The tasks that can be built. A new one is a file like vqa.py, and a line in TASKS."""

from primprep.tasks.task import Task
from primschema import tasks as formats
from primschema._shared.plugins import Registry

__all__ = ["TASKS", "Task", "register_task"]

TASKS: Registry[Task] = Registry(
    "task",
    "primprep.tasks",
    {
        "compositions": "primprep.tasks.compositions:TASK",
        "vqa": "primprep.tasks.vqa:TASK",
        "tvg": "primprep.tasks.tvg:TASK",
        "choices": "primprep.tasks.choices:TASK",
    },
)


def register_task(task: Task) -> None:
    """Add a task of your own, so that `build_dataset` can build it by its name."""
    TASKS.register(task.name, task)
    formats.register_task(task.format)
