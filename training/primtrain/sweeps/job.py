"""One run of a sweep, as it is sent to a worker."""

import sys
from dataclasses import dataclass
from typing import Any

from primtrain.runs.experiment import Experiment
from primtrain.settings import RunSettings
from primtrain.tasks import register_task
from primtrain.tasks.base import AnyTask


@dataclass(frozen=True)
class RunJob:
    keywords: dict[str, Any]
    validation_only: bool
    is_trained: bool
    """The run has finished, and only its test splits are still to be scored."""
    own_task: type[AnyTask] | None
    """A user's task, which the worker has yet to register."""
    script_objects: dict[str, object]
    """What `model=` names in the user's script or notebook, which the worker cannot import."""

    def __call__(self, device: str) -> None:
        if self.own_task:
            register_task(self.own_task)
        vars(sys.modules["__main__"]).update(self.script_objects)
        settings = RunSettings(**self.keywords | {"device": device})
        experiment = Experiment(settings, self.validation_only)
        if self.is_trained:
            assert settings.out
            experiment.score_again(settings.out)
        else:
            experiment.run()
