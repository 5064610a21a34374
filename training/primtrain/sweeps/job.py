"""One run of a sweep, as it is sent to a worker."""

import sys
from dataclasses import dataclass
from typing import Any

from primschema import PrimError
from primtrain.runs.kinds import new_experiment
from primtrain.runs.own_code import is_importable
from primtrain.settings import RunSettings
from primtrain.tasks import register_task
from primtrain.tasks.base import AnyTask


@dataclass(frozen=True)
class RunJob:
    keywords: dict[str, Any]
    validation_only: bool
    is_trained: bool
    """The run has finished, and only its test splits are still to be scored."""
    code: str | None
    """The digest of the user's code when the sweep began."""
    own_task: type[AnyTask] | None
    """A user's task, which the worker has yet to register."""
    script_objects: dict[str, object]
    """What `model=` names in the user's script or notebook, which the worker cannot import."""

    def __call__(self, device: str) -> None:
        if self.own_task:
            register_task(self.own_task)
        vars(sys.modules["__main__"]).update(self.script_objects)
        settings = RunSettings(**self.keywords).model_copy(update={"device": device})
        experiment = new_experiment(settings, self.validation_only)
        classes = experiment.own_classes
        if experiment.record.code != self.code and all(map(is_importable, classes)):
            raise PrimError("The code of your model or task was edited during the sweep.")
        # A class that came in a pickle is the same code, whatever its copy's digest.
        experiment.record = experiment.record.model_copy(update={"code": self.code})
        if self.is_trained:
            assert settings.out
            experiment.score_again(settings.out)
        else:
            experiment.run()
