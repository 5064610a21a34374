"""The training methods. To add one, write an `Objective` and list it in a task's `methods`."""

from primtrain.objectives.hyperparameters import Hyperparameters
from primtrain.objectives.method import Method, Objective, Part

__all__ = ["Hyperparameters", "Method", "Objective", "Part"]
