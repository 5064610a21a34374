import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from end_to_end.conftest import build, primprep, regions, world  # noqa: F401
from servers import running


@pytest.fixture
def spawn():
    """Start a process that ends with the test, at the latest."""
    with ExitStack() as stack:
        yield lambda command, **options: stack.enter_context(running(command, **options))


def build_command(source, *flags):
    """Small shards, so that there are many. Later flags override the earlier ones."""
    usual = ["--source", source, "--regions", "none", "--shard-size", 8]
    usual += [] if "--scheduler" in flags else ["--workers", 1]
    usual += ["--out", "out", "--cache", "cache", "--device", "cpu", "--json"]
    return [sys.executable, "-m", "primprep", "build", "compcoco", *usual, *flags]


@pytest.fixture
def start(spawn, world, tmp_path):  # noqa: F811
    """Start a build of the small world in tmp_path, as a process of its own."""

    def start(*flags, prefix=()):
        return spawn(
            [*prefix, *build_command(world, *flags)],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A shell's background jobs inherit an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    return start


@pytest.fixture(scope="session")
def unbroken(world, tmp_path_factory):  # noqa: F811
    """The dataset that one local worker builds with these flags, when nothing goes wrong."""
    built = {}

    def unbroken(*flags):
        if flags not in built:
            folder = tmp_path_factory.mktemp("unbroken")
            command = list(map(str, build_command(world, *flags)))
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert result.returncode == 0, result.stderr
            built[flags] = folder / "out"
        return built[flags]

    return unbroken


@pytest.fixture(scope="session")
def own_mounts():
    """The start of a command that has mounts of its own, which nothing else sees."""
    prefix = ["unshare", "--map-root-user", "--mount"]
    trial = f"{' '.join(prefix)} mount -t tmpfs tmpfs /tmp"
    if subprocess.run(trial, shell=True, capture_output=True).returncode:
        pytest.skip("needs `unshare` and the right to mount a tmpfs under it")
    return prefix
