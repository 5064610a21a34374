"""The trainer as Python functions."""

import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import primtrain
from primschema import Dataset, PrimError, SettingsError
from primtrain.settings import RunSettings
from training.toy import read, weights

TINY = {"width": 16, "epochs": 1, "device": "cpu"}

UNGUARDED_SCRIPT = """
import multiprocessing, sys
import primtrain

multiprocessing.set_start_method("forkserver")  # The default from Python 3.14 on.
print("started")
run = primtrain.train(sys.argv[1], out=sys.argv[2], width=16, epochs=1, workers=1, device="cpu")
print(run.metrics["test"]["items"])
"""


class Guess(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.answer = nn.Linear(config.feature_dim, len(config.answers))

    def forward(self, words, features, counts, boxes):
        return self.answer(features.sum(1))


def test_train_gives_the_run_that_the_command_does(datasets, tmp_path, capsys):
    from primtrain.cli import main

    run = primtrain.train(Dataset(datasets["vqa"]), out=str(tmp_path / "python"), **TINY)
    assert capsys.readouterr().out == ""
    flags = [f"--{name}={value}" for name, value in TINY.items()]
    assert main(["run", str(datasets["vqa"]), "--out", str(tmp_path / "command"), *flags]) == 0
    assert weights(run.path) == weights(tmp_path / "command")
    assert run.metrics == read(tmp_path / "command", "metrics.json")
    assert run.settings == read(tmp_path / "command", "run.json")["settings"]


def test_a_run_opens_again_with_its_history_and_its_model(runs, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # As in a notebook.
    run = primtrain.Run(runs["vqa"])
    assert [epoch["epoch"] for epoch in run.history()] == list(range(1, 13))
    assert max(epoch["val_accuracy"] for epoch in run.history()) == run.metrics["val"]["accuracy"]
    model = run.load_model()
    torch.testing.assert_close(dict(model.state_dict()), load_file(run.path / "model.safetensors"))
    assert not model.training
    heading, header, _, *rows = repr(run).splitlines()
    assert heading == f"Run('{run.path}'): task vqa, model glt, method effects, seed 0"
    assert header.split() == ["split", "items", "accuracy"]
    assert rows[1].split()[:3] == ["test", "40", f"{run.metrics['test']['accuracy']:.4f}"]


def test_results_can_be_passed_on_and_print_nothing(datasets, runs, tmp_path, capsys):
    run = primtrain.Run(shutil.copytree(runs["tvg"], tmp_path / "run"))
    capsys.readouterr()
    evaluation = primtrain.evaluate(run, sensitivity=True, kappa=[1])
    predictions = primtrain.predict(run, out=tmp_path / "moments.parquet")
    scored = primtrain.score(Dataset(datasets["tvg"]), predictions, out=tmp_path / "scored")
    later = primtrain.train(datasets["tvg"], init=run, out=tmp_path / "later", epochs=1)
    comparison = primtrain.compare([run, tmp_path / "scored", later], out=tmp_path / "plot.svg")
    assert capsys.readouterr().out == ""

    assert evaluation.metrics == scored.metrics == run.metrics
    assert [row["kappa"] for row in evaluation.sensitivity.rows] == [0, 1]
    assert {row["difference"] for row in comparison.rows if row["run"] == "scored"} == {0}
    assert evaluation.sensitivity.plot.is_file() and comparison.plot.is_file()
    assert "R1@0.5" in repr(scored) and "unchanged_share" in repr(evaluation)
    assert "difference" in repr(comparison) and "66 items" in repr(predictions)


def test_a_study_gives_its_runs(toy_dataset, toy_run, tmp_path):
    study = primtrain.study(toy_dataset, init=toy_run, shots=[2], epochs=2, out=tmp_path)
    assert [run.settings["method"] for run in study.runs.values()] == ["maml", "finetune"]
    assert study.runs["maml-2"].settings["meta_epochs"] == 2
    assert study.plot.is_file() and "maml-2" in repr(study)


def test_a_model_can_be_given_as_its_class(datasets, tmp_path):
    run = primtrain.train(datasets["vqa"], model=Guess, out=tmp_path, **TINY)
    assert isinstance(run.load_model(), Guess)


def test_errors_name_keywords_and_not_flags(datasets):
    with pytest.raises(SettingsError, match=r"`epoch=` is an unknown key\. Did you mean"):
        primtrain.train(datasets["vqa"], epoch=1)
    with pytest.raises(SettingsError, match="`runs=`"):
        primtrain.compare([])
    with pytest.raises(PrimError, match="`anchors=6` must equal `clips=8`"):
        primtrain.train(datasets["tvg"], anchors=6)


def test_only_the_commands_spell_flags():
    package = Path(primtrain.__file__).parent
    library = [path for path in package.rglob("*.py") if path.parent.name != "cli"]
    assert [path.name for path in library if re.search(r"--[a-z]", path.read_text())] == []


def test_no_default_is_one_that_a_preset_or_a_method_replaces():
    from primtrain.tasks import find_task

    tasks = [find_task(name) for name in ("compositions", "vqa", "tvg")]
    chosen = [preset.values("paper") for task in tasks for preset in task.models.values()]
    chosen += [method.defaults for task in tasks for method in task.methods]
    settings = RunSettings("shards", profile="paper")
    assert {getattr(settings, name) for values in chosen for name in values} == {None}


def test_every_public_name_exists_and_is_documented():
    for name in primtrain.__all__:
        assert inspect.getdoc(getattr(primtrain, name)), name


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, workers cannot be forked")
def test_a_script_needs_no_main_guard(datasets, tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    command = [sys.executable, tmp_path / "script.py", datasets["vqa"], tmp_path / "run"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout.split() == ["started", "40"], result.stderr
