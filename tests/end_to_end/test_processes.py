"""The commands as real processes. tests/faults kills and interrupts them."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("program", ["primprep", "primtrain"])
def test_help_imports_nothing_heavy(program):
    command = [sys.executable, "-X", "importtime", "-m", program, "--help"]
    timings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert f"{program}.cli" in imported
    assert not imported & {"torch", "distributed", "PIL"}
