"""Run by torchrun: several commands in one set of processes, which are slow to start."""

import json
import os
import signal
import sys

from primtrain.cli import main
from primtrain.loop.trainer import Trainer

take_step = Trainer._train_step


def die_in_time(trainer, parts):
    if trainer._progress.steps == int(os.environ.get("KILL_AT_STEP", -1)):
        os.kill(os.getpid(), signal.SIGKILL)
    take_step(trainer, parts)


if __name__ == "__main__":
    Trainer._train_step = die_in_time
    statuses = [main(command) for command in json.loads(sys.argv[1])]
    print(f"statuses {statuses}", file=sys.stderr, flush=True)
