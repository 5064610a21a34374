"""Score a tuned model's checkpoint again, on the items that its run used."""

from collections.abc import Sequence
from typing import Any

from primschema import Dataset, PrimError
from primtrain.clip.scoring import ClipTests, Scored
from primtrain.clip.tuning.experiment import ClipExperiment
from primtrain.runs.folder import TUNED_CLIP, RunFolder
from primtrain.runs.record import RunRecord
from primtrain.settings import RunSettings, SavedRunSettings


def score_checkpoint(
    settings: SavedRunSettings, record: RunRecord, dataset: Dataset, splits: Sequence[str] | None
) -> Scored:
    """A checkpoint holds only the tuned weights, so the rest come from the original model."""
    keywords: dict[str, Any] = {
        name: value for name, value in record.settings.items() if name in RunSettings.model_fields
    }
    experiment = ClipExperiment(RunSettings(dataset.root, device=settings.device, **keywords))
    if experiment.record.settings["model_digest"] != record.settings["model_digest"]:
        raise PrimError(
            f"{record.model.name} is no longer the model that the run began with. Score "
            f"clip:local-dir:{settings.run / TUNED_CLIP} with `primtrain zero-shot`."
        )
    remedy = "Name the run's own dataset with `dataset=`, or train on this one."
    record.refuse_other_data(experiment.record.splits, dataset, remedy)
    if splits:
        experiment.benchmark = ClipTests(dataset, splits, keywords["negatives"])
    model = experiment.initial_model()
    RunFolder(settings.run).load_checkpoint(model)
    experiment.finalise(model)
    return experiment.scorer().score()
