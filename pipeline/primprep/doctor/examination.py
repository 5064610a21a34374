"""Run the probes in a child process, because a broken native library can crash Python."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from primprep.doctor.probes import PROBES, Diagnosis, reinstall
from primschema._shared.version import VERSION

# A first import of torch from a network file system can take minutes.
_TIMEOUT_SECONDS = 300


def versions() -> dict[str, str]:
    system = platform.platform(terse=True)
    return {"primprep": VERSION, "python": platform.python_version(), "system": system}


def diagnose() -> dict[str, Diagnosis]:
    """The diagnosis of each probe, by name.

    The probes share a child, so that torch is imported once. After a crash or a timeout, a new
    child runs the rest.
    """
    found: dict[str, Diagnosis] = {}
    with TemporaryDirectory() as folder:
        while waiting := [name for name in PROBES if name not in found]:
            failure = _run_child(folder, waiting)
            for name in waiting:
                if (file := Path(folder, name)).exists():
                    found[name] = Diagnosis(*json.loads(file.read_text()))
            # Only a child's first probe is blamed. A later one may just have run out of time.
            remedy = reinstall(*PROBES[waiting[0]].packages.values())
            found.setdefault(waiting[0], Diagnosis("broken", f"Checking it {failure}", remedy))
    return found


def _run_child(folder: str, names: list[str]) -> str:
    """Run the probes, and return what to report if the first one left no diagnosis."""
    try:
        child = subprocess.run(
            # -P keeps a file in the current folder from shadowing an installed package.
            [sys.executable, "-P", "-m", "primprep.doctor.child", folder, *names],
            env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"had not ended after {_TIMEOUT_SECONDS} s"
    return f"crashed Python (status {child.returncode})"
