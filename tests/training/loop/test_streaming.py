"""`primtrain run` on a stream."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from http_server import serving
from primschema import Dataset
from primtrain.loop.trainer import Trainer
from primtrain.runs.experiment import Experiment
from primtrain.settings import RunSettings
from training.toy import TINY_MODEL, read, weights, world, write_dataset
from training.toy_effects import SMALL
from training.toy_layers import add_layer

FLAGS = (*TINY_MODEL, "--epochs=2", "--method=pretrain", "--snapshot-seconds=0")
FORMAT_1 = Path(__file__).parents[1] / "format1"


class Stopped(BaseException):
    pass


@contextmanager
def stopped_at(step):
    take_step = Trainer._train_step

    def step_or_stop(trainer, parts):
        if trainer._progress.steps == step:
            raise Stopped
        take_step(trainer, parts)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Trainer, "_train_step", step_or_stop)
        yield


@pytest.fixture
def server(toy_dataset, tmp_path):
    shutil.copytree(toy_dataset, tmp_path / "served/set")
    with serving(tmp_path / "served") as server:
        yield server


def tensors(batch):
    if hasattr(batch, "tolist"):
        return batch.tolist()
    return batch and list(map(tensors, batch))


@pytest.mark.parametrize(
    ("task", "method"), [("compositions", "pretrain"), ("vqa", "effects"), ("tvg", "baseline")]
)
def test_the_stream_gives_the_batches_that_the_steps_name(datasets, task, method):
    options = {"method": method, "batch_size": 16, "shuffle_buffer": 12, "device": "cpu"}
    (phase,) = Experiment(RunSettings(datasets[task], stream=True, **options)).phases()
    steps = phase.objective.steps(1, 1)[2:]
    for batch, (part,) in zip(phase.stream(1, 2, phase.hardware), steps, strict=True):
        assert tensors(batch) == tensors(phase.objective.load(part.request))


def test_a_url_is_streamed_and_resumes_anywhere(primtrain, server, toy_dataset, tmp_path):
    flags = (*FLAGS, "--shuffle-buffer=40", "--out")
    primtrain("run", toy_dataset, "--stream", *flags, tmp_path / "whole")
    with stopped_at(4):
        primtrain("run", server.url, "--cache", tmp_path / "cache", *flags, tmp_path / "run")
    assert list((tmp_path / "cache/primtrain-blocks").iterdir())
    with stopped_at(12):
        primtrain("run", server.url, "--workers=2", *flags, tmp_path / "run")
    assert "after step 12" in primtrain("run", toy_dataset, *flags, tmp_path / "run").err
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")
    assert read(tmp_path / "run", "run.json")["settings"]["stream"] is True


def test_a_stream_does_not_resume_on_other_shards(primtrain, refusal, toy_dataset, tmp_path):
    flags = (*FLAGS, "--stream", "--out", tmp_path / "run")
    with stopped_at(4):
        primtrain("run", toy_dataset, *flags)
    resharded = write_dataset(tmp_path / "set", **world(), images_per_shard=70)
    assert "differs in shard_layout" in refusal("run", resharded, *flags)
    assert "differs in shuffle_buffer" in refusal("run", toy_dataset, *flags, "--shuffle-buffer=9")


def test_a_url_need_not_be_streamed(primtrain, server, toy_dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    primtrain("run", toy_dataset, *FLAGS, "--out", "local")
    with stopped_at(4):
        primtrain("run", server.url, *FLAGS, "--no-stream")
    assert "after step 4" in primtrain("run", server.url, *FLAGS).err
    (run,) = Path("runs").iterdir()
    assert weights(run) == weights(Path("local"))
    assert "stream" not in read(run, "run.json")["settings"]


def test_a_run_of_the_first_release_resumes_and_scores_at_a_url(primtrain, tmp_path):
    shutil.copytree(FORMAT_1 / "tvg", tmp_path / "set")
    flags = ("--width=2", "--word-dim=2", "--depth=1", "--clips=4", "--anchors=4", "--epochs=4")
    with serving(tmp_path) as server:
        for name, place in (("remote", server.url), ("local", tmp_path / "set")):
            run = shutil.copytree(FORMAT_1 / "unfinished-run", tmp_path / name)
            printed = primtrain("run", place, *flags, "--device=cpu", "--out", run)
            assert "Resuming effects after step 2" in printed.err
        command = ("eval", FORMAT_1 / "2d-tan-run", "--json", "--device=cpu", "--dataset")
        assert primtrain(*command, server.url).out == primtrain(*command, tmp_path / "set").out
    assert weights(tmp_path / "remote") == weights(tmp_path / "local")


def test_a_layer_of_features_is_streamed_and_episodes_follow(primtrain, server, tmp_path):
    add_layer(tmp_path / "served/set", "clip", "features")
    flags = (*TINY_MODEL, "--epochs=1", "--features=clip", "--out", tmp_path / "run")
    primtrain("run", server.url, *flags)
    settings = read(tmp_path / "run", "run.json")["settings"]
    assert (settings["method"], settings["features"], settings["stream"]) == ("maml", "clip", True)
    scored = primtrain("eval", tmp_path / "run", "--json", "--device=cpu").out
    assert json.loads(scored) == read(tmp_path / "run", "metrics.json")


@pytest.mark.parametrize("workers", [0, 1])
def test_a_cut_shard_stops_the_run_with_one_message(refusal, datasets, tmp_path, workers):
    root = shutil.copytree(datasets["vqa"], tmp_path / "set")
    tar = root / Dataset(root).manifest.splits["train"].shards[0].tar
    tar.write_bytes(tar.read_bytes()[:-1])
    flags = (*SMALL["vqa"], "--stream", "--workers", workers, "--out", tmp_path / "run")
    assert f"{tar} is cut short" in refusal("run", root, *flags)
