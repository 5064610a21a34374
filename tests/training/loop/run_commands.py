"""Run a JSON list of commands in one process, since processes are slow to start.

The process kills itself with SIGKILL once a phase has taken $KILL_AT_STEP steps.
"""

import json
import os
import signal
import sys

from primtrain.cli import main
from primtrain.loop.trainer import Trainer

take_step = Trainer._train_step


def step_or_die(trainer, parts):
    if trainer._progress.steps == int(os.environ.get("KILL_AT_STEP", -1)):
        os.kill(os.getpid(), signal.SIGKILL)
    take_step(trainer, parts)


if __name__ == "__main__":
    Trainer._train_step = step_or_die
    statuses = [main(command) for command in json.loads(sys.argv[1])]
    print(f"statuses {statuses}", file=sys.stderr, flush=True)
