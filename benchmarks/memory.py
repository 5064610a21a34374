"""Run a command, and report its wall time and the peak memory of its largest processes.

python benchmarks/memory.py primprep build compflickr --source DIR --regions none
"""

import sys
import time
from contextlib import suppress

import psutil


def main(command: list[str]) -> int:
    started = time.monotonic()
    process = psutil.Popen(command)
    peaks: dict[int, int] = {}
    while process.poll() is None:
        with suppress(psutil.Error):
            for member in (process, *process.children(recursive=True)):
                peaks[member.pid] = max(peaks.get(member.pid, 0), member.memory_info().rss)
        time.sleep(0.05)
    main_peak, workers = peaks.pop(process.pid, 0), max(peaks.values(), default=0)
    print(
        f"{time.monotonic() - started:.1f} s; peak resident memory {main_peak / 1e6:,.0f} MB in "
        f"the command and {workers / 1e6:,.0f} MB in its largest worker"
    )
    return int(process.returncode)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
