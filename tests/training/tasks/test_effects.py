"""`primtrain run` and `eval` on questions and on moments."""

import json
import shutil
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from primschema import Dataset, draw_masks
from primtrain.data.batcher import Epoch, Request
from primtrain.data.effect_batches import QueryBatcher
from primtrain.data.vocabulary import Vocabulary
from primtrain.runs.experiment import Experiment
from primtrain.settings import RunSettings
from training.toy import read, weights, write_dataset
from training.toy_effects import SMALL, question_world, video, video_world

ONCE = ("--epochs", "1")
OWN_MODEL = """
from torch import nn

class Net(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.words = nn.EmbeddingBag(config.vocabulary_size, config.width)
        self.regions = nn.Linear(config.feature_dim, config.width)
        self.answer = nn.Linear(config.width, len(config.answers))
        self.again = self.answer

    def forward(self, words, features, counts, boxes):
        return self.again((self.regions(features) * self.words(words)[:, None]).amax(1))
"""


@pytest.mark.parametrize(
    ("task", "model", "metric", "margin"),
    [("vqa", "glt", "accuracy", 0.3), ("tvg", "2d-tan", "R1@0.7", 30)],
)
def test_a_run_learns_with_effects(primtrain, runs, task, model, metric, margin):
    settings, test = (
        read(runs[task], "run.json")["settings"],
        read(runs[task], "metrics.json")["test"],
    )
    assert (settings["model"], settings["method"]) == (model, "effects")
    assert test[metric] > test[f"baseline_{metric}"] + margin
    assert primtrain("eval", runs[task], "--json").out == (runs[task] / "metrics.json").read_text()


@pytest.mark.parametrize(
    ("task", "given", "expected"),
    [
        ("tvg", {}, ("span-conv", "baseline", "skip")),
        ("tvg", {"anchors": 4}, ("2d-tan", "baseline", "skip")),
        ("tvg", {"ssl_weight": 1}, ("span-conv", "effects", "skip")),
        ("tvg", {"profile": "paper"}, ("2d-tan", "effects", "mask")),
        ("tvg", {"profile": "paper", "model": "ms-2d-tan"}, ("ms-2d-tan", "effects", "mask")),
        ("vqa", {}, ("glt", "baseline", "skip")),
        ("vqa", {"profile": "paper"}, ("glt", "effects", "mask")),
    ],
)
def test_the_defaults_follow_the_profile_and_what_is_given(datasets, task, given, expected):
    settings = Experiment(RunSettings(datasets[task], **given)).record.settings
    assert (settings["model"], settings["method"], settings["unknown_words"]) == expected


def test_ms_2d_tan_learns_through_windows_shorter_than_the_videos(primtrain, datasets, tmp_path):
    flags = ("--model", "ms-2d-tan", "--anchors", "2", "--method", "baseline", "--json")
    flags += ("--width", "32", "--epochs", "20", "--learning-rate", "0.004")
    out = primtrain("run", datasets["tvg"], "--out", tmp_path, *SMALL["tvg"], *flags).out
    assert json.loads(out)["test_pooled"]["R1@0.7"] > 70


@pytest.mark.parametrize(
    ("task", "model"),
    [("tvg", "span-conv"), ("tvg", "2d-tan"), ("tvg", "ms-2d-tan"), ("vqa", "glt")],
)
def test_bf16_stays_close_to_fp32(primtrain, datasets, tmp_path, task, model):
    losses = []
    for precision in ("fp32", "bf16"):
        flags = ("--model", model, "--lstm-layers=1", "--precision", precision, "--batch-size=200")
        primtrain("run", datasets[task], "--out", tmp_path / precision, *SMALL[task], *ONCE, *flags)
        losses.append(read(tmp_path / precision, "log.jsonl")["loss"])
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.05)


def test_effects_with_no_weight_are_the_baseline(primtrain, datasets, tmp_path):
    zeros = [f"--{term}-weight=0" for term in ("invariant", "ssl", "contrastive")]
    for name, flags in {"base": ["--method=baseline"], "zeros": zeros, "some": zeros[1:]}.items():
        primtrain("run", datasets["tvg"], "--out", tmp_path / name, *SMALL["tvg"], *ONCE, *flags)
    base, zeros, some = (
        load_file(tmp_path / name / "model.safetensors") for name in ("base", "zeros", "some")
    )
    torch.testing.assert_close(base, zeros, rtol=0, atol=0)
    assert not torch.equal(base["clip.weight"], some["clip.weight"])
    assert "ssl_weight" not in read(tmp_path / "base", "run.json")["settings"]


def test_other_effects_make_a_different_run(refusal, runs, tmp_path):
    splits = question_world()
    splits["train"][0].items[0]["visual_effects"] = [0.5, 0.5]
    other = write_dataset(tmp_path / "data", **splits, task="vqa")
    run = shutil.copytree(runs["vqa"], tmp_path / "run")
    assert "differs in the effects." in refusal("run", other, "--out", run, *SMALL["vqa"])


def test_a_window_moves_features_moment_and_masks_together(tmp_path):
    train = [video(str(n), np.arange(n)[:, None], 2.0 * n, ("a b", 2, 6)) for n in (3, 9, 12)]
    dataset = Dataset(write_dataset(tmp_path, train, task="tvg"))
    table = dataset.items("train")
    items = QueryBatcher(dataset, table, Vocabulary.from_texts(table["words"]), window=4)
    columns = [table[name].to_pylist() for name in ("item_id", "word_effects", "visual_effects")]
    offsets = set()
    for epoch in range(60):
        batch = items.batch(Request(np.arange(3), Epoch(7, epoch, with_masks=True)))
        whole = draw_masks(*columns, moment_clips=[[1, 2]] * 3, seed=7, epoch=epoch)
        _, features, counts = batch.inputs
        first = features[:, 0].long()
        assert counts.tolist() == [3, 4, 4]
        torch.testing.assert_close(batch.labels, torch.tensor([1.0, 3]) - first[:, None])
        seen = np.arange(3)[:, None], first.numpy() + np.arange(4)
        assert (batch.masks.visual.equivariant.numpy() == whole.visual.equivariant[seen]).all()
        offsets |= set(enumerate(first.flatten().tolist()))
    assert offsets == {
        (n, offset) for n, places in enumerate((1, 6, 9)) for offset in range(places)
    }
    assert items.batch(Request(np.arange(3))).inputs[2].tolist() == [3, 9, 12]


def test_glove_vectors_are_frozen_and_cover_words_that_only_the_test_has(primtrain, tmp_path):
    splits = video_world()
    splits["test"][0].items[0]["words"][2] = "Rolls"
    dataset = write_dataset(tmp_path / "data", **splits, task="tvg")
    (tmp_path / "glove.txt").write_text("ball 1 2\nrolls 3 4\nzebra 5 6\n")
    run, flags = tmp_path / "run", (*SMALL["tvg"], *ONCE, "--glove", tmp_path / "glove.txt")
    primtrain("run", dataset, "--out", run, *flags)
    assert read(run, "vocabulary.json")[4:] == ["ball", "rolls"]
    vectors = load_file(run / "model.safetensors")["word_vectors.weight"]
    assert vectors.tolist() == [[0, 0]] * 4 + [[1, 2], [3, 4]]
    (tmp_path / "glove.txt").unlink()
    assert primtrain("eval", run, "--json").out == (run / "metrics.json").read_text()


@pytest.mark.parametrize(
    ("text", "message"), [("2 2\nball 1 2\n", "no header line"), ("box 1 2\nball 1\n", "Line 2 of")]
)
def test_a_bad_glove_file_is_refused(refusal, datasets, tmp_path, text, message):
    (tmp_path / "glove.txt").write_text(text)
    assert message in refusal("run", datasets["tvg"], "--glove", tmp_path / "glove.txt")


def test_a_users_model_trains_and_is_scored_again(primtrain, datasets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own_net.py").write_text(OWN_MODEL)
    out = primtrain(
        "run", datasets["vqa"], "--model", "own_net:Net", *SMALL["vqa"], "--epochs=30", "--json"
    ).out
    assert json.loads(out)["test"]["accuracy"] > 0.6
    assert primtrain("eval", "runs/vqa-Net-effects-seed0", "--json").out == out
    record = read(tmp_path / "runs/vqa-Net-effects-seed0", "run.json")
    assert record["settings"]["depth"] == record["model"]["depth"] == 2


def test_init_goes_on_from_a_runs_weights(primtrain, datasets, runs, tmp_path):
    flags = ("--init", runs["vqa"], "--method", "baseline", "--learning-rate", "1e-5", *ONCE)
    primtrain("run", datasets["vqa"], "--out", tmp_path, *flags)
    before, after = (
        read(run, "metrics.json")["test"]["accuracy"] for run in (runs["vqa"], tmp_path)
    )
    assert after == pytest.approx(before, abs=0.05)
    assert weights(tmp_path) != weights(runs["vqa"])


@pytest.mark.parametrize(
    ("task", "flags", "message"),
    [
        ("tvg", ["--method", "maml"], "choose from effects, baseline"),
        ("tvg", ["--kernel", "4"], "must be odd"),
        ("tvg", ["--anchors", "6"], "--anchors 6 must equal --clips 8"),
        ("tvg", ["--lstm-layers", "0"], "needs one"),
        ("vqa", ["--lstm-layers", "1", "--width", "7"], "is odd"),
    ],
)
def test_settings_that_do_not_fit_are_refused(refusal, datasets, task, flags, message):
    assert message in refusal("run", datasets[task], *flags)
    assert "only those of compositions" in refusal("study", datasets[task])


@pytest.mark.parametrize(
    ("task", "split", "metric"),
    [("tvg", "novel_composition", "R1@0.5"), ("vqa", "closure", "accuracy")],
)
def test_a_model_that_reads_its_text_is_sensitive(primtrain, runs, tmp_path, task, split, metric):
    run = shutil.copytree(runs[task], tmp_path / "run")
    rows = json.loads(primtrain("eval", run, "--sensitivity", "--kappa", "1,0.5", "--json").out)
    assert [(row["split"], row["kappa"]) for row in rows] == [(split, k) for k in (0, 0.5, 1)]
    assert rows[0][metric] == pytest.approx(read(run, "metrics.json")[split][metric])
    assert rows[0][metric] > rows[1][metric] > rows[2][metric]
    assert 1 == rows[0]["unchanged_share"] > rows[1]["unchanged_share"] > rows[2]["unchanged_share"]
    assert (run / "sensitivity.png").read_bytes().startswith(b"\x89PNG")
    primtrain("compare", run, "--out", tmp_path / "plot.png")
    assert (tmp_path / "plot-sensitivity.png").exists()


def test_sensitivity_needs_a_fitting_run_and_split(refusal, runs):
    assert "is for runs on questions" in refusal("eval", runs["compositions"], "--sensitivity")
    assert "Choose a --split of val" in refusal(
        "eval", runs["vqa"], "--sensitivity", "--split=train"
    )
    assert "are for --sensitivity" in refusal("eval", runs["vqa"], "--kappa", "0.5")
