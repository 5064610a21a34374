import json

import pytest

from primprep.cli import main
from primprep.sample import write_sample
from tiny_clip import write_tiny_clip
from tiny_models import write_tiny_resnet


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    write_sample(folder, count=120, seed=0, parts=["coco"])
    return folder


@pytest.fixture(scope="session")
def regions(tmp_path_factory):
    return write_tiny_resnet(tmp_path_factory.mktemp("resnet"))


@pytest.fixture
def primprep(capsys, tmp_path, monkeypatch):
    """Run the command in tmp_path, and return its JSON result or, if it `fails`, its message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRIMPREP_CACHE", str(tmp_path / "cache"))

    def run(*arguments, fails=False):
        capsys.readouterr()
        status = main([*map(str, arguments), "--json"])
        printed = capsys.readouterr()
        assert status == int(fails), printed.err
        return printed.err if fails else json.loads(printed.out)

    return run


@pytest.fixture
def build(primprep, scheduler, regions, world):
    """Build shards/compcoco from the small world; later flags override the earlier ones."""

    def run(*flags, fails=False):
        usual = ["--source", world, "--regions", regions, "--scheduler", scheduler]
        return primprep("build", "compcoco", *usual, *flags, fails=fails)

    return run


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder, count=40, seed=0, parts=["clevr", "charades"])
    return folder


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return write_tiny_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture
def effects(primprep, scheduler, sample):
    def run(task, *flags, fails=False):
        usual = ["--task", task, "--source", sample, "--out", "out", "--scheduler", scheduler]
        result = primprep("effects", *usual, *flags, fails=fails)
        assert fails or primprep("verify", "out")["ok"]
        return result

    return run
