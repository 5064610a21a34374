import errno
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from faults.outcomes import content, failure, leftovers, stages
from primschema import Dataset, writer
from primschema.verification import verify

OUT = Path("shards/compcoco")


def no_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    ("place", "owner", "write"), [("cache", os, "fsync"), (OUT, writer, "add_member")]
)
def test_a_write_that_finds_no_room_names_its_place(build, monkeypatch, place, owner, write):
    build("--regions", "none")
    old = content(OUT)
    flags = ("--regions", "none", "--cache", "cache/other" if place == "cache" else "cache")
    with monkeypatch.context() as full:
        full.setattr(owner, write, no_space)
        assert f"No room to write {Path.cwd() / place}" in build(*flags, fails=True)
    assert content(OUT) == old
    build(*flags)
    assert content(OUT) == old
    assert leftovers(".") == []


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--out", "--cache"])
def test_a_disk_that_really_fills(spawn, start, unbroken, own_mounts, tmp_path, flag):
    (disk := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=8m tmpfs "$0" && echo mounted && exec sleep 600'
    holder = spawn([*own_mounts, "sh", "-c", script, disk], stdout=subprocess.PIPE)
    assert holder.stdout.readline() == b"mounted\n"
    enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
    inside = Path(f"/proc/{holder.pid}/root{tmp_path}")
    out = inside / ("disk/place" if flag == "--out" else "out")

    def build():
        usual = ["--out", tmp_path / "out", "--cache", tmp_path / "cache"]
        return start(*usual, flag, disk / "place", prefix=enter)

    shutil.copytree(unbroken(), out)
    filler = inside / "disk/filler"
    filler.write_bytes(bytes(shutil.disk_usage(filler.parent).free - 16384))
    assert re.search(f"No room to write {disk}/.*No space left", failure(build()))
    assert verify(Dataset(out)) == []
    assert leftovers(inside / "disk") == []

    filler.unlink()
    stages(build())
    assert content(out) == content(unbroken())
