"""Settings that come from a TOML file, where no shell has touched them."""

import json
from pathlib import Path

import pytest


@pytest.fixture
def home(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    lines = (
        {"image_id": n, "caption": f"A red {noun}.", "split": "train" if n < 8 else "test"}
        for n, noun in enumerate(["bus", "car"] * 5)
    )
    (home / "captions.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (home / "pairs.txt").write_text("red bus\n")
    return home


@pytest.mark.parametrize("start", ["~", "$HOME", "${HOME}"])
def test_paths_may_start_at_home(primprep, scheduler, home, start):
    paths = {"source": "captions.jsonl", "holdout": "pairs.txt", "out": "set", "cache": "cache"}
    Path("c.toml").write_text("".join(f'{key} = "{start}/{name}"\n' for key, name in paths.items()))
    primprep("build", "custom", "--config", "c.toml", "--regions", "none", "--scheduler", scheduler)
    assert (home / "set/manifest.json").is_file() and (home / "cache").is_dir()
    assert not Path(start).exists()


@pytest.mark.parametrize(
    "value", ["[" * 5000 + "]" * 5000, "{a=" * 5000 + "1" + "}" * 5000], ids=len
)
def test_deep_nesting_is_refused(primprep, value):
    Path("c.toml").write_text(f"seed = {value}")
    assert "nested too deeply" in primprep("build", "custom", "--config", "c.toml", fails=True)


def test_a_long_dotted_key_is_refused_briefly(primprep):
    Path("c.toml").write_text("seed" + ".a" * 2000 + " = 1")
    assert len(primprep("build", "custom", "--config", "c.toml", fails=True)) < 500
