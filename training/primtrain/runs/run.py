"""A finished run, as Python users see it."""

import os
from pathlib import Path
from typing import Any

from torch import nn

from primtrain.clip import is_clip
from primtrain.evaluation.results import ItemScores
from primtrain.evaluation.tables import as_text, main_metric_table
from primtrain.runs.folder import TUNED_CLIP, RunFolder
from primtrain.runs.logs import read_log
from primtrain.tasks import find_task


class Run:
    """A finished run. `train` returns one, and `Run(folder)` opens one again.

    It can be passed wherever a run's folder is expected.

    Attributes:
        path: The run's folder.
        metrics: The content of metrics.json: `{split: {metric: value}}`.
        settings: The value that the run used for each setting that decides its result.
        task: The name of its task.
        dataset: Where its dataset was.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        folder = RunFolder(self.path)
        record = folder.read_finished()
        self.metrics = folder.read_metrics()
        self.settings: dict[str, Any] = record.settings
        self.task = record.task
        self.dataset = record.dataset

    def history(self) -> list[dict[str, Any]]:
        """A record of each epoch, with its loss and its scores on val, from log.jsonl."""
        return [line for line in read_log(self.path) if line["event"] == "epoch"]

    def load_model(self) -> nn.Module:
        """The checkpoint that the run kept, on the CPU and in evaluation mode."""
        if is_clip(self.settings["model"]):
            from primtrain.clip.model import Clip

            module: nn.Module = Clip.load(f"clip:local-dir:{self.path / TUNED_CLIP}").module
            return module
        folder = RunFolder(self.path)
        model = find_task(self.task).build_model(folder.read_finished().model)
        folder.load_checkpoint(model)
        return model.eval()

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __repr__(self) -> str:
        about = ", ".join(f"{name} {self.settings[name]}" for name in ("model", "method", "seed"))
        if is_clip(self.settings["model"]):
            scores = ItemScores.read(self.path)
            metric, beside = scores.measure, scores.beside
        else:
            task = find_task(self.task)
            metric, beside = task.metric, task.shown_beside
        table = as_text(main_metric_table(self.metrics, metric, beside))
        return f"Run({os.fspath(self)!r}): task {self.task}, {about}\n{table}"
