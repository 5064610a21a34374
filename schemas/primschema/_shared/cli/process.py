"""A program as a process of its own, which one Ctrl-C is sure to end."""

import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

INTERRUPTED = 128 + signal.SIGINT
_TIDYING_SECONDS = 3


def run_as_process(name: str, main: Callable[[], int]) -> NoReturn:
    """Exit with `main`'s code. After Ctrl-C it has a few seconds to tidy up, and is then ended.

    Tidying can wait on a stalled server or a frozen worker. To cut it short is safe, since all
    that a command writes survives a kill.
    """
    returned = threading.Event()
    # Python writes each signal's number here, even while the main thread is held in C code.
    signals, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.detach(), warn_on_full_buffer=False)
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))

    def end_after_ctrl_c() -> None:
        while signal.SIGINT not in signals.recv(64):
            pass
        time.sleep(_TIDYING_SECONDS)
        for child in multiprocessing.active_children():
            child.kill()
        if not returned.is_set():
            print(f"{name}: interrupted", file=sys.stderr, flush=True)
        os._exit(INTERRUPTED)

    threading.Thread(target=end_after_ctrl_c, daemon=True).start()
    code = main()
    returned.set()
    sys.exit(code)
