"""Pre-training, then episodes: `--method`, `--init` and `primtrain study`."""

import csv
import json
import shutil

import pytest
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from training.toy import BRIEFLY, draw_episodes, methods, read, weights, world, write_dataset


@pytest.fixture(scope="module")
def bare_dataset(tmp_path_factory):
    """The toy dataset's items, with no episodes."""
    return write_dataset(tmp_path_factory.mktemp("bare"), **world())


def test_the_default_is_pretraining_then_maml_and_the_same_as_two_runs(
    primtrain, toy_dataset, tmp_path
):
    both, first, second = (tmp_path / name for name in ("both", "first", "second"))
    printed = primtrain("run", toy_dataset, "--out", both, *BRIEFLY)
    primtrain("run", toy_dataset, "--out", first, *BRIEFLY, "--method", "pretrain")
    primtrain("run", toy_dataset, "--out", second, "--init", first, "--device", "cpu")
    assert weights(both) == weights(second) != weights(first)
    assert read(both, "metrics.json") == read(second, "metrics.json")

    metrics, record = read(both, "metrics.json"), read(both, "run.json")
    for split, figures in read(first, "metrics.json").items():
        assert metrics[f"pretrained_{split}"] == figures
    assert metrics["test_seen"]["cross_entropy_change"] == pytest.approx(
        metrics["test_seen"]["cross_entropy"] - metrics["pretrained_test_seen"]["cross_entropy"]
    )
    assert [record["settings"][name] for name in ("method", "episodes", "shots")] == ["maml", 8, 4]
    assert record["episodes"] == read(second, "run.json")["episodes"] is not None
    assert read(second, "run.json")["init"]["run"] == str(first)
    assert (record["outcome"]["pretrained_epoch"], record["outcome"]["epoch"]) == (2, 1)
    assert "pre-trained" in printed.out and "after episodes" in printed.out
    assert "warning: This run" not in printed.err


def test_a_run_from_the_pretrained_stage_repeats_the_run_that_it_came_from(
    primtrain, toy_dataset, toy_run, tmp_path
):
    start = ("--init", toy_run, "--init-stage", "pretrained", "--device", "cpu")
    for method in ("maml", "finetune"):
        primtrain("run", toy_dataset, "--out", tmp_path / method, *start, "--method", method)
        metrics = read(tmp_path / method, "metrics.json")
        assert metrics["pretrained_val"] == read(toy_run, "metrics.json")["pretrained_val"]
    assert weights(tmp_path / "maml") == weights(toy_run)
    other_stage = ("run", toy_dataset, "--out", tmp_path / "final", "--init", toy_run)
    primtrain(*other_stage)
    origins = [read(tmp_path / name, "run.json")["init"] for name in ("maml", "final")]
    assert origins[0]["experiment"] != origins[1]["experiment"]


def test_a_run_without_episodes_has_no_pretrained_stage(refusal, datasets, runs, tmp_path):
    start = ("--init", runs["tvg"], "--init-stage", "pretrained")
    assert "no pre-trained stage" in refusal("run", datasets["tvg"], "--out", tmp_path, *start)


def test_tensorboard_and_json_lines_hold_the_same_curves(toy_run):
    lines = [json.loads(line) for line in (toy_run / "log.jsonl").read_text().splitlines()]
    board = EventAccumulator(str(toy_run / "tensorboard")).Reload()
    for stage in ("pretrain", "maml"):
        epochs = [line for line in lines if (line["stage"], line["event"]) == (stage, "epoch")]
        points = board.Scalars(f"{stage}/epoch/val_cross_entropy")
        assert [point.step for point in points] == [line["step"] for line in epochs] != []
        assert [p.value for p in points] == pytest.approx([e["val_cross_entropy"] for e in epochs])


def test_every_method_starts_from_init_and_ends_somewhere_else(
    primtrain, toy_dataset, toy_run, tmp_path
):
    start, ends = load_file(toy_run / "model.safetensors")["words.weight"], set()
    for method in methods("compositions"):
        out = tmp_path / method
        flags = ("--init", toy_run, "--method", method, "--epochs", "2")
        err = primtrain("run", toy_dataset, "--out", out, *flags).err
        assert f"{method} epoch 2/2" in err
        end = load_file(out / "model.safetensors")["words.weight"]
        assert 0 < (end - start).abs().max() < 0.02
        ends.add(end.numpy().tobytes())
    assert len(ends) == len(methods("compositions"))


def test_harm_to_val_is_reported_and_not_hidden(primtrain, toy_dataset, toy_run, tmp_path):
    flags = ("--init", toy_run, "--meta-learning-rate", "0.3")
    err = primtrain("run", toy_dataset, "--out", tmp_path, *flags).err
    assert "maml raised the cross-entropy" in err and "maml: kept epoch 1" in err
    metrics = read(tmp_path, "metrics.json")
    assert metrics["test_seen"]["accuracy"] < metrics["pretrained_test_seen"]["accuracy"]
    assert metrics["test_seen"]["accuracy_change_high"] < 0


def test_without_episodes_only_the_default_method_goes_on(
    primtrain, refusal, bare_dataset, tmp_path
):
    command = ("run", bare_dataset, "--out", tmp_path, *BRIEFLY)
    for flags in (("--method", "maml"), ("--method", "finetune"), ("--shots", "2")):
        assert "primprep episodes" in refusal(*command, *flags)
    assert "only pre-trains" in primtrain(*command).err
    assert read(tmp_path, "run.json")["settings"]["method"] == "pretrain"
    assert "pretrained_val" not in read(tmp_path, "metrics.json")


def test_more_shots_or_episodes_than_there_are_is_refused(refusal, toy_dataset, tmp_path):
    out = ("--out", tmp_path / "run")
    assert "Draw 8 episodes of 5 shots" in refusal("run", toy_dataset, *out, "--shots", "5")
    assert "Draw 9 episodes of 4 shots" in refusal("run", toy_dataset, *out, "--episodes", "9")
    assert "Draw 8 episodes of 6 shots" in refusal("study", toy_dataset, *out, "--shots", "2,6")
    assert not (tmp_path / "run").exists()


def test_init_must_be_a_finished_run_of_this_shape_on_these_items(
    refusal, toy_dataset, toy_run, tmp_path
):
    start = shutil.copytree(toy_run, tmp_path / "start")
    flags = ("--init", start, "--out", tmp_path / "run")
    assert "--width is 128, but" in refusal("run", toy_dataset, *flags, "--width", "128")
    assert "--model is lxmert, but" in refusal("run", toy_dataset, *flags, "--model", "lxmert")
    assert "starts from" in refusal("run", toy_dataset, *flags, "--out", start, "--overwrite")
    other = write_dataset(tmp_path / "other", world()["train"][1:])
    assert "The train items of" in refusal("run", other, *flags)
    (start / "run.json").write_text(json.dumps(read(start, "run.json") | {"outcome": None}))
    assert "has not finished" in refusal("run", toy_dataset, *flags)
    assert weights(start) == weights(toy_run)


def test_a_flag_with_no_effect_is_warned_of(primtrain, toy_dataset, toy_run, tmp_path):
    flags = ("--method", "finetune", "--learning-rate", "1", "--inner-steps", "2")
    err = primtrain("run", toy_dataset, "--out", tmp_path, "--init", toy_run, *flags).err
    assert "no use of --inner-steps, --learning-rate." in err
    assert "learning_rate" not in read(tmp_path, "run.json")["settings"]


def test_other_episodes_make_a_different_run(primtrain, refusal, toy_dataset, toy_run, tmp_path):
    splits = world()
    redrawn = write_dataset(tmp_path / "data", **splits, episodes=draw_episodes(splits["train"], 1))
    flags = ("--out", tmp_path / "run", "--init", toy_run)
    primtrain("run", toy_dataset, *flags)
    assert "--overwrite" in refusal("run", redrawn, *flags)


def test_the_study_trains_each_run_once_and_plots_them(primtrain, toy_dataset, tmp_path):
    command = ("study", toy_dataset, "--out", tmp_path, *BRIEFLY, "--inner-steps", "2")
    out, err = primtrain(*command, "--json")
    assert "makes no use" not in err
    runs = json.loads(out)
    assert list(runs) == ["maml-2", "finetune-2", "maml-4", "finetune-4"]
    records = {name: read(tmp_path / name, "run.json") for name in runs}
    digests = [record["episodes"] for record in records.values()]
    assert digests[0] == digests[1] != digests[2] == digests[3]
    settings = records["maml-2"]["settings"]
    assert [settings[name] for name in ("shots", "meta_epochs", "inner_steps")] == [2, 1, 2]

    rows = list(csv.DictReader((tmp_path / "shots.csv").read_text().splitlines()))
    assert len(rows) == 4 * 8
    for row in filter(lambda row: row["items"] != "0", rows):
        figures = read(tmp_path / f"{row['method']}-{row['shots']}", "metrics.json")[row["split"]]
        assert float(row["cross_entropy"]) == figures["cross_entropy"]
    assert (tmp_path / "shots.png").read_bytes().startswith(b"\x89PNG")

    out, err = primtrain(*command, "--shots", "4,1")
    assert (err.count("Reusing"), err.count("Training")) == (3, 2)
    assert "finetune-1" in out
    assert "Reusing" not in primtrain(*command, "--shots", "1", "--overwrite").err
