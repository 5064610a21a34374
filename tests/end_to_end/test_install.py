"""The main job from an installed copy, outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


def wheel(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT], check=True)
    return next(tmp_path.glob("*.whl"))


def git_url(tmp_path):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_runs_the_main_job(package, regions, tmp_path):
    def run(program, *arguments):
        subprocess.run([tmp_path / "venv/bin" / program, *arguments], cwd=tmp_path, check=True)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    run("pip", "install", "--quiet", package(tmp_path))
    run("primprep", "build", "compcoco", "--regions", regions, "--cache", "cache")
    run("primprep", "verify", "shards")
    run("primtrain", "run", "shards", "--out", "run", "--epochs", "1", "--episodes", "4")
    assert json.loads((tmp_path / "run/metrics.json").read_text())["test_novel"]["items"] > 100
