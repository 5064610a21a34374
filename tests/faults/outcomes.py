"""What a build leaves behind."""

import json
from pathlib import Path

from primschema.hashing import file_sha256
from servers import members, wait_until


def content(folder):
    """Every file's digest, taken from its bytes and not from the manifest."""
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    assert files
    return {path.relative_to(folder): file_sha256(path) for path in files}


def leftovers(folder):
    endings = (".partial", ".building", ".retired")
    return [path for path in Path(folder).rglob(".*") if path.name.endswith(endings)]


def stages(process):
    """Wait for a build to succeed, and give its reports by stage."""
    result, printed = process.communicate()
    assert process.returncode == 0, printed
    return {report["stage"]: report for report in json.loads(result)["stages"]}


def failure(process, status=1):
    """Wait for a build to fail, and give its one message."""
    _, printed = process.communicate()
    assert process.returncode == status, printed
    assert "Traceback" not in printed, printed
    return printed.splitlines()[-1]


def reach(process, folder, pattern):
    """Wait for a build to write a file."""
    wait_until(lambda: process.poll() is not None or _exists(folder, pattern))
    assert not process.returncode, process.stderr.read()


def _exists(folder, pattern):
    try:
        return any(folder.glob(pattern))
    except FileNotFoundError:  # A folder went while it was searched.
        return False


def all_end(process):
    wait_until(lambda: not members(process), seconds=60)
