"""What Python users call. The commands call the same functions.

Each function imports its own work, so that `import primtrain` and the help need no PyTorch.
"""

from typing import TYPE_CHECKING

from primschema._shared.keywords import keywords_of
from primtrain.settings import (
    CompareSettings,
    EvalSettings,
    PredictSettings,
    RunSettings,
    ScoreSettings,
    StudySettings,
    SweepSettings,
    ZeroShotSettings,
)

if TYPE_CHECKING:
    from primtrain.runs.outputs import Comparison, Evaluation, Predictions, Study, Sweep, ZeroShot
    from primtrain.runs.run import Run


@keywords_of(RunSettings)
def train(settings: RunSettings) -> "Run":
    """Train a model on a dataset, choose its checkpoint on val, and evaluate it.

    If the run is interrupted, the same call resumes it. `model=` may also be an `nn.Module` class.
    """
    from primtrain.runs.kinds import new_experiment

    return new_experiment(settings).run()


@keywords_of(EvalSettings)
def evaluate(settings: EvalSettings) -> "Evaluation":
    """Evaluate a run's checkpoint again, and optionally test its sensitivity to words."""
    from primtrain.runs import rescoring

    return rescoring.evaluate(settings)


@keywords_of(PredictSettings)
def predict(settings: PredictSettings) -> "Predictions":
    """Write a run's prediction for each val and test item to a file."""
    from primtrain.runs import rescoring

    return rescoring.predict(settings)


@keywords_of(ScoreSettings)
def score(settings: ScoreSettings) -> "Evaluation":
    """Compute the metrics of a file of predictions, which any model may have made."""
    from primtrain.runs import scored_predictions

    return scored_predictions.score(settings)


@keywords_of(ZeroShotSettings)
def zero_shot(settings: ZeroShotSettings) -> "ZeroShot":
    """Score CLIP-like models, as they are, on choosing the true caption and on retrieval.

    Any model of open_clip or transformers will do. Each gets a folder that `compare` takes.
    """
    from primtrain.clip import zero_shot

    return zero_shot.zero_shot(settings)


@keywords_of(CompareSettings)
def compare(settings: CompareSettings) -> "Comparison":
    """Tabulate and plot runs, with paired confidence intervals on their differences.

    Runs that differ only in their seed are averaged.
    """
    from primtrain.runs import comparison

    return comparison.compare(settings)


@keywords_of(SweepSettings)
def sweep(settings: SweepSettings) -> "Sweep":
    """Train every combination of some settings and seeds, and compare them.

    The same call resumes. A run that fails is named in `failures`, and the others go on.
    """
    from primtrain.sweeps.sweep import run_sweep

    return run_sweep(settings)


@keywords_of(StudySettings)
def study(settings: StudySettings) -> "Study":
    """Plot MAML against ordinary training on the same episodes, for several numbers of shots.

    Runs that have already finished are reused.
    """
    from primtrain.runs.study import run_study

    return run_study(settings)
