"""One file adds a fourth task, builds its dataset and trains on it."""

import json
import subprocess
import sys
from pathlib import Path

from primschema import Dataset

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/own_task.py"


def test_a_task_from_one_file_is_built_and_learnt(primprep, world, regions):
    subprocess.run([sys.executable, EXAMPLE, world, regions], check=True)

    # This process has not registered the task.
    labels = Dataset("shards/crowded").items("test")["crowded"].to_numpy()
    assert primprep("verify", "shards/crowded")["ok"]
    assert primprep("audit", "shards/crowded")["ok"]
    metrics = json.loads(Path("runs/crowded/metrics.json").read_text())
    always_the_same_answer = max(labels.mean(), 1 - labels.mean())
    assert metrics["test"]["accuracy"] > always_the_same_answer + 0.1
