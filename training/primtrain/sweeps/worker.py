"""The process that trains a sweep's runs, one after another. Jobs arrive pickled on its stdin."""

import json
import os
import pickle
import signal
import sys
import threading
import traceback
from queue import SimpleQueue

from primschema import PrimError

REPORT = "\0report "
"""Begins the line that ends a job's output. Its error, or null, follows as JSON."""


def main() -> None:
    jobs: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_receive, args=[jobs], daemon=True).start()
    while True:
        error = None
        try:
            pickle.loads(jobs.get())()
        except (PrimError, OSError) as known:
            error = str(known)
        except Exception as unknown:
            traceback.print_exc()
            error = f"{type(unknown).__name__}: {unknown}"
        print(REPORT + json.dumps(error), file=sys.__stdout__, flush=True)


def _receive(jobs: SimpleQueue[bytes]) -> None:
    # Not sys.stdin, whose lock a forked loader would inherit while this thread holds it.
    with os.fdopen(os.dup(0), "rb") as pipe:
        try:
            while True:
                jobs.put(pickle.load(pipe))
        finally:
            # The pipe closes however the sweep ends, so even a killed sweep leaves no process.
            os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
