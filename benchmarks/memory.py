"""Run a command, and report its time and the peak memory of its largest processes. Linux only.

python benchmarks/memory.py primprep build compflickr --source DIR --regions none
"""

import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Usage(NamedTuple):
    status: int
    wall_seconds: float
    cpu_seconds: float
    """Of the command and all its workers."""
    command_bytes: int
    worker_bytes: int

    def __str__(self) -> str:
        return (
            f"{self.wall_seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU; peak resident memory "
            f"{self.command_bytes / 1e6:,.0f} MB in the command and "
            f"{self.worker_bytes / 1e6:,.0f} MB in its largest worker"
        )


def measure(command: list[str]) -> Usage:
    started, before = time.monotonic(), _children_cpu_seconds()
    process = psutil.Popen(command)
    peaks: dict[int, int] = {}
    while process.poll() is None:
        with suppress(psutil.Error, OSError):
            for member in (process, *process.children(recursive=True)):
                peaks[member.pid] = max(peaks.get(member.pid, 0), _peak_bytes(member.pid))
        time.sleep(0.2)
    wall, cpu = time.monotonic() - started, _children_cpu_seconds() - before
    own_peak = peaks.pop(process.pid, 0)
    return Usage(process.returncode, wall, cpu, own_peak, max(peaks.values(), default=0))


def _children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _peak_bytes(pid: int) -> int:
    """The kernel's own high-water mark, which misses no peak between two looks."""
    mark = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(mark[1]) * 1024 if mark else 0


if __name__ == "__main__":
    usage = measure(sys.argv[1:])
    print(usage)
    sys.exit(usage.status)
