"""A run's learning curves, as JSON Lines and for TensorBoard."""

import json
from itertools import islice
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

_LINES = "log.jsonl"
_TENSORBOARD = "tensorboard"


def read_log(folder: Path) -> list[dict[str, Any]]:
    with (folder / _LINES).open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


class RunLog:
    """Writes the logs in `folder`, which can be read as they grow.

    A resumed run keeps the first `kept_lines`. It repeats the later steps, so their lines go.
    """

    def __init__(self, folder: Path, kept_lines: int) -> None:
        self._path = folder / _LINES
        self._path.touch()
        with self._path.open("rb+") as file:
            earlier = [line for line in islice(file, kept_lines) if line.endswith(b"\n")]
            file.truncate(sum(map(len, earlier)))
        self.lines = len(earlier)

        for events in (folder / _TENSORBOARD).glob("events.out.tfevents.*"):
            events.unlink()
        self._board = SummaryWriter(folder / _TENSORBOARD)
        for line in earlier:
            self._plot(**json.loads(line))

    def add(self, phase: str, event: str, epoch: int, step: int, figures: dict[str, float]) -> None:
        line = {"stage": phase, "event": event, "epoch": epoch, "step": step, **figures}
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line, allow_nan=False) + "\n")
        self.lines += 1
        self._plot(phase, event, epoch, step, **figures)
        self._board.flush()

    def close(self) -> None:
        self._board.close()

    def _plot(self, stage: str, event: str, epoch: int, step: int, **figures: float) -> None:
        for name, value in figures.items():
            self._board.add_scalar(f"{stage}/{event}/{name}", value, step)
