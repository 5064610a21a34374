"""A run trains one of a task's models, or tunes a CLIP model. This finds the code for each."""

from primtrain.clip import is_clip
from primtrain.runs.base_experiment import BaseExperiment
from primtrain.runs.experiment import Experiment
from primtrain.settings import RunSettings


def new_experiment(settings: RunSettings, validation_only: bool = False) -> BaseExperiment:
    if not is_clip(settings.model):
        return Experiment(settings, validation_only)
    from primtrain.clip.tuning.experiment import ClipExperiment

    return ClipExperiment(settings, validation_only)
