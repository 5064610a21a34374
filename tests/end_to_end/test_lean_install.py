"""The primtrain distribution. `make test-lean` installs it for real, outside the checkout."""

import json
import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from http_server import serving
from primschema._shared.version import VERSION
from training.toy import BRIEFLY, draw_episodes, world, write_dataset
from training.toy_effects import question_world

CHECKOUT = Path(__file__).resolve().parents[2]
GIT_URL = f"git+{CHECKOUT.as_uri()}#subdirectory=training"
LEFT_OUT = {"dask", "distributed", "stanza", "nltk", "textblob", "open_clip_torch", "timm", "av"}
UV = [sys.executable, "-m", "uv", "--quiet"]
NOTEBOOK = """
import primschema
dataset = primschema.Dataset("vqa")
assert "train" in dataset._repr_html_()
assert "<svg" in dataset.show()._repr_html_()
"""


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def test_it_has_all_but_the_pipelines_dependencies():
    before_pipeline = (CHECKOUT / "pyproject.toml").read_text().partition("# primprep\n")[0]
    expected = [each for each in project(CHECKOUT)["dependencies"] if each in before_pipeline]
    lines = (CHECKOUT / "training/requirements.txt").read_text().splitlines()
    assert [line for line in lines if not line.startswith("#")] == expected


def test_the_two_distributions_agree():
    whole, lean = project(CHECKOUT), project(CHECKOUT / "training")
    for key in ("license", "requires-python"):
        assert lean[key] == whole[key]
    for key in ("scripts", "optional-dependencies"):
        assert lean[key].items() <= whole[key].items()
    assert (CHECKOUT / "training/LICENSE").read_text() == (CHECKOUT / "LICENSE").read_text()


class Environment:
    """A new virtual environment, which has only pip."""

    def __init__(self, folder):
        self.folder = folder
        subprocess.run([*UV, "venv", "--python", sys.executable, folder / "venv"], check=True)
        self.install("pip")

    def run(self, program, *arguments):
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [self.folder / "venv/bin" / program, *arguments]
        return subprocess.check_output(command, cwd=self.folder, env=variables, text=True)

    def install(self, *arguments):
        """With uv, which links torch's gigabytes from its cache. pip would take minutes."""
        command = [*UV, "pip", "install", "--python", self.folder / "venv", *arguments]
        subprocess.run(command, check=True)

    def installed(self):
        listed = json.loads(self.run("pip", "list", "--format", "json"))
        return {each["name"].lower().replace("-", "_") for each in listed}

    def assert_trains(self):
        assert self.run("primtrain", "--version") == f"{VERSION}\n"
        splits = world()
        write_dataset(self.folder / "set", **splits, episodes=draw_episodes(splits["train"]))
        with serving(self.folder) as server:  # A URL is streamed, which needs the most packages.
            self.run("primtrain", "run", server.url, *BRIEFLY, "--epochs", "1", "--out", "run")
        assert json.loads((self.folder / "run/metrics.json").read_text())["test_novel"]["items"]
        write_dataset(self.folder / "vqa", **question_world(), task="vqa")
        self.run("python", "-c", NOTEBOOK)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """`build` makes the sdist first, and the wheel from that."""
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "build", "--outdir", folder, CHECKOUT / "training"]
    subprocess.run(command, check=True)
    return folder / f"primtrain-{VERSION}-py3-none-any.whl"


@pytest.mark.slow
def test_the_wheel_has_both_packages_whole_and_nothing_else(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    expected = {
        file.relative_to(package.parent).as_posix()
        for package in (CHECKOUT / "schemas/primschema", CHECKOUT / "training/primtrain")
        for file in package.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert {name for name in names if ".dist-info/" not in name} == expected
    assert f"primtrain-{VERSION}.dist-info/licenses/LICENSE" in names


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("route", ["wheel", "git", "requirements"])
def test_a_lean_install_trains(route, wheel, tmp_path):
    environment = Environment(tmp_path)
    if route == "requirements":
        environment.install("--no-deps", CHECKOUT)
        environment.install("--requirement", CHECKOUT / "training/requirements.txt")
    else:
        environment.install(wheel if route == "wheel" else GIT_URL)
        environment.run("pip", "check")
        assert not (tmp_path / "venv/bin/primprep").exists()
    assert not environment.installed() & LEFT_OUT
    environment.assert_trains()


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_one_distribution_can_take_the_others_place(wheel, tmp_path):
    """They hold the same two packages, so removing either one removes files of the other."""
    environment = Environment(tmp_path)
    environment.install(wheel)
    environment.run("pip", "install", "--no-deps", CHECKOUT)
    assert environment.installed() >= {"primprep", "primtrain"}
    assert environment.run("primtrain", "--version") == f"{VERSION}\n"

    environment.run("pip", "uninstall", "--yes", "primprep", "primtrain")
    environment.run("pip", "install", "--no-deps", "--editable", CHECKOUT / "training")
    found = environment.run("python", "-c", "import primschema; print(primschema.__file__)")
    assert Path(found.strip()).resolve().is_relative_to(CHECKOUT / "schemas")
    assert environment.run("primtrain", "--version") == f"{VERSION}\n"
