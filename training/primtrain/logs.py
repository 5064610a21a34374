"""A run's learning curves, as JSON Lines and for TensorBoard."""

import json
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

_LINES = "log.jsonl"
_TENSORBOARD = "tensorboard"


def clear_logs(folder: Path) -> None:
    for path in (folder / _LINES, *(folder / _TENSORBOARD).glob("events.out.tfevents.*")):
        path.unlink(missing_ok=True)


class StageLog:
    """Adds one stage's events to the logs in `folder`, which can be read as they grow."""

    def __init__(self, folder: Path, stage: str) -> None:
        self._path = folder / _LINES
        self._stage = stage
        self._board = SummaryWriter(folder / _TENSORBOARD)

    def __call__(self, event: str, epoch: int, step: int, figures: dict[str, float]) -> None:
        line = {"stage": self._stage, "event": event, "epoch": epoch, "step": step, **figures}
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line, allow_nan=False) + "\n")
        for name, value in figures.items():
            self._board.add_scalar(f"{self._stage}/{event}/{name}", value, step)
        self._board.flush()

    def close(self) -> None:
        self._board.close()
