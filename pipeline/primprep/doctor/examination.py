"""Run the probes in a child process, as a broken native library can kill whatever imports it."""

import json
import os
import platform
import subprocess
import sys
from importlib.metadata import version

from primprep.doctor.child import MARK
from primprep.doctor.probes import PROBES, Diagnosis, reinstall

# A first import of torch from a network file system can take minutes.
_TIMEOUT_SECONDS = 300


def versions() -> dict[str, str]:
    system = platform.platform(terse=True)
    return {"primprep": version("primprep"), "python": platform.python_version(), "system": system}


def diagnose() -> dict[str, Diagnosis]:
    """Each of PROBES, by name. After a crash, a new child takes up the rest."""
    found: dict[str, Diagnosis] = {}
    while waiting := [name for name in PROBES if name not in found]:
        answers, ending = _run_child(waiting)
        # A probe is blamed only if it came first: on a slow machine, others used up its time.
        if not answers:
            remedy = reinstall(*PROBES[waiting[0]].packages.values())
            answers[waiting[0]] = Diagnosis("broken", f"Checking it {ending}", remedy)
        found |= answers
    return found


def _run_child(names: list[str]) -> tuple[dict[str, Diagnosis], str]:
    # -P keeps a file in the current folder from standing in for a package.
    command = [sys.executable, "-P", "-m", "primprep.doctor.child", *names]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    try:
        child = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
        printed, ending = child.stdout, f"crashed Python (status {child.returncode})"
    except subprocess.TimeoutExpired as error:
        printed, ending = error.stdout or b"", f"had not ended after {_TIMEOUT_SECONDS} s"
    lines = printed.decode(errors="replace").splitlines()
    answers = (json.loads(line.removeprefix(MARK)) for line in lines if line.startswith(MARK))
    return {name: Diagnosis(*fields) for name, fields in answers}, ending
