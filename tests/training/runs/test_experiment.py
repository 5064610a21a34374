import csv
import json
import shutil

import numpy as np
import pytest
from filelock import FileLock

from primtrain.runs.experiment import Experiment
from primtrain.settings import RunSettings
from primtrain.tasks import find_task
from training.toy import (
    BRIEFLY,
    TINY_MODEL,
    draw_episodes,
    image,
    read,
    weights,
    world,
    write_dataset,
)


def test_colours_are_learnt_from_regions_even_for_the_novel_pair(toy_run):
    metrics = read(toy_run, "metrics.json")
    assert {split: figures["items"] for split, figures in metrics.items()} == {
        stage + split: items
        for stage in ("", "pretrained_")
        for split, items in {"val": 22, "test_seen": 66, "test_novel": 6, "test_unseen": 0}.items()
    }
    assert metrics["test_seen"]["both_accuracy"] > 0.95
    assert metrics["test_novel"]["both_accuracy"] > 0.8
    assert metrics["test_seen"]["baseline_accuracy"] < 0.35


def test_the_pairs_figures_add_up_to_their_splits(toy_run):
    rows = list(csv.DictReader((toy_run / "pairs.csv").read_text().splitlines()))
    assert [row["pair"] for row in rows if row["split"] == "test_novel"] == ["red kite"]
    for split in ("test_seen", "pretrained_test_seen"):
        accuracies = [float(row["accuracy"]) for row in rows if row["split"] == split]
        assert len(accuracies) == 11
        assert np.mean(accuracies) == pytest.approx(
            read(toy_run, "metrics.json")[split]["accuracy"]
        )


@pytest.mark.slow
@pytest.mark.parametrize("visual_input", ["all", "image"])
def test_lxmert_learns_colours_only_if_it_sees_regions(
    primtrain, toy_dataset, tmp_path, visual_input
):
    flags = ("--model", "lxmert", "--depth", "1", "--cross-depth", "1", "--epochs", "20")
    flags += ("--learning-rate", "0.005", "--visual-input", visual_input)
    primtrain("run", toy_dataset, "--out", tmp_path, *TINY_MODEL, *flags)
    seen = read(tmp_path, "metrics.json")["test_seen"]
    assert seen["noun_accuracy"] == 1
    assert seen["modifier_accuracy"] > 0.9 if visual_input == "all" else seen["accuracy"] < 0.75
    assert primtrain("eval", tmp_path, "--json").out == (tmp_path / "metrics.json").read_text()


def test_without_features_shapes_are_learnt_and_colours_are_not(primtrain, tmp_path):
    dataset = write_dataset(tmp_path / "text", **world(with_features=False))
    flags = (*TINY_MODEL, "--learning-rate", "0.005", "--epochs", "15", "--json")
    metrics = json.loads(primtrain("run", dataset, "--out", tmp_path / "run", *flags).out)
    assert metrics["test_seen"]["noun_accuracy"] == 1
    assert metrics["test_seen"]["modifier_accuracy"] < 0.35
    assert metrics["test_novel"]["uncorrected_both_accuracy"] == 0


def test_the_world_is_learnt_in_bf16_too(primtrain, toy_dataset, tmp_path):
    flags = (*TINY_MODEL, "--learning-rate", "0.005", "--precision", "bf16", "--epochs", "20")
    primtrain("run", toy_dataset, "--out", tmp_path, *flags)
    assert read(tmp_path, "metrics.json")["val"]["both_accuracy"] > 0.9
    assert read(tmp_path, "run.json")["settings"]["precision"] == "bf16"


def test_the_best_checkpoint_is_scored_and_not_the_last(primtrain, tmp_path):
    # Val contradicts train, so the longer the training, the worse its score.
    train = [image(str(n), "one red bus two big", (1, 2)) for n in range(64)]
    val = [image("val", "one big two two big", (1, 2))]
    run = tmp_path / "run"
    dataset = write_dataset(tmp_path / "data", train, val)
    primtrain("run", dataset, "--out", run, *TINY_MODEL, "--patience", "3")
    log = [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]
    scores = [event["val_cross_entropy"] for event in log if event["event"] == "epoch"]
    assert read(run, "metrics.json")["val"]["cross_entropy"] == min(scores) < scores[-1]
    assert read(run, "run.json")["outcome"]["epoch"] == np.argmin(scores) + 1 == len(scores) - 3


def test_novel_and_test_items_never_choose_a_checkpoint(primtrain, tmp_path):
    splits = world()
    splits["val"] = [sample for sample in splits["val"] if sample.items[0]["novelty"] == "novel"]
    dataset = write_dataset(tmp_path / "data", **splits)
    out, err = primtrain("run", dataset, "--out", tmp_path / "run", *BRIEFLY)
    assert "the last epoch is kept" in err
    assert read(tmp_path / "run", "metrics.json")["val"] == {"items": 0}
    assert read(tmp_path / "run", "run.json")["outcome"]["epoch"] == 2
    (accuracy_row,) = [line.split() for line in out.splitlines() if line.startswith("accuracy")]
    assert accuracy_row[1] == "-"


def test_weights_depend_on_the_seed_and_not_on_workers_or_layout(primtrain, toy_dataset, tmp_path):
    backwards = {split: samples[::-1] for split, samples in world().items()}
    episodes = draw_episodes(world()["train"])
    other_layout = write_dataset(
        tmp_path / "data", **backwards, images_per_shard=17, episodes=episodes
    )
    primtrain("run", toy_dataset, "--out", tmp_path / "a", *BRIEFLY)
    primtrain("run", other_layout, "--out", tmp_path / "b", *BRIEFLY, "--workers", "1")
    primtrain("run", toy_dataset, "--out", tmp_path / "c", *BRIEFLY, "--seed", "1")
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


def test_each_run_without_out_gets_a_new_folder(primtrain, toy_dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        primtrain("run", toy_dataset.parent, *BRIEFLY)
    assert {path.parent.name for path in tmp_path.glob("runs/*/metrics.json")} == {
        "toy-vlbert-maml-seed0",
        "toy-vlbert-maml-seed0-2",
    }


def test_a_different_run_is_replaced_only_on_request(
    primtrain, refusal, toy_dataset, toy_run, tmp_path
):
    run = shutil.copytree(toy_run, tmp_path / "run")
    command = ("run", toy_dataset, "--out", run, *BRIEFLY)
    assert "--overwrite" in refusal(*command)
    assert weights(run) == weights(toy_run)
    primtrain(*command, "--overwrite")
    assert weights(run) != weights(toy_run)
    assert "Replacing the earlier run" in primtrain(*command).err
    assert len((run / "log.jsonl").read_text().splitlines()) == 3
    primtrain(*command, "--overwrite", "--method", "pretrain")
    assert "pretrained_val" not in read(run, "metrics.json")
    assert len(list((run / "tensorboard").iterdir())) == 1


def test_out_must_be_a_free_folder_outside_the_dataset(refusal, toy_dataset, tmp_path, monkeypatch):
    (tmp_path / "metrics.json").write_text("someone else's")
    for out in (tmp_path, tmp_path / "metrics.json"):
        assert "other than a run" in refusal("run", toy_dataset, "--out", out, "--overwrite")
    with FileLock(tmp_path / "busy" / ".lock"):
        assert "Another run is writing" in refusal("run", toy_dataset, "--out", tmp_path / "busy")
    monkeypatch.chdir(toy_dataset)
    assert "inside the dataset" in refusal("run", ".")
    assert not (toy_dataset / "runs").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "gpt"], "choose from vlbert"),
        (["--method", "magic"], "choose from pretrain"),
        (["--model", "glt"], "is a compositions dataset: choose from vlbert, lxmert"),
        (["--model", "nowhere:Net"], "cannot be imported"),
        (["--model", "os:getcwd"], "not a subclass of torch.nn.Module"),
        (["--epochs", "0"], "--epochs is '0'"),
        (["--width", "30"], "not a multiple of --heads"),
        (["--device", "tpu"], "--device is 'tpu'"),
        (["--device", "cuda:99"], "Use --device cpu"),
    ],
)
def test_bad_settings_are_refused(refusal, toy_dataset, tmp_path, flags, message):
    assert message in refusal("run", toy_dataset, "--out", tmp_path / "run", *flags)
    assert not (tmp_path / "run").exists()


def test_missing_or_empty_data_is_refused(refusal, tmp_path):
    assert "No dataset at" in refusal("run", tmp_path)
    assert "no training items" in refusal("run", write_dataset(tmp_path, []))


@pytest.mark.parametrize("workers", [0, 1])
def test_a_cut_shard_is_named(refusal, toy_dataset, tmp_path, workers):
    dataset = shutil.copytree(toy_dataset, tmp_path / "data")
    (dataset / "train/shard-00001.tar").write_bytes(b"")
    message = refusal("run", dataset, "--out", tmp_path / "run", *BRIEFLY, "--workers", workers)
    assert "train/shard-00001.tar is cut short" in message


@pytest.mark.parametrize(("split", "message"), [("train", "loss is nan"), ("test", "not finite")])
def test_nan_features_give_no_metrics(refusal, tmp_path, split, message):
    splits = world()
    splits[split][5].features[1, 0] = np.nan
    dataset = write_dataset(tmp_path / "data", **splits)
    assert message in refusal("run", dataset, "--out", tmp_path / "run", *BRIEFLY)
    assert not (tmp_path / "run/metrics.json").exists()


def test_the_paper_profile_sets_the_size_and_flags_override_it(primtrain, tmp_path):
    dataset = write_dataset(tmp_path / "data", [image("1", "red bus", (0, 1))])
    primtrain("run", dataset, "--out", tmp_path / "run", "--profile", "paper", "--epochs", "1")
    record = read(tmp_path / "run", "run.json")
    assert [record["model"][name] for name in ("width", "depth", "heads")] == [384, 6, 6]
    assert [record["settings"][name] for name in ("learning_rate", "epochs")] == [1e-4, 1]


def test_the_paper_profile_gives_lxmert_its_own_depths(toy_dataset):
    run = Experiment(RunSettings(toy_dataset, profile="paper", model="lxmert", cross_depth=3))
    config, values = run.config, run.choices.hyperparameters
    assert (config.depth, config.vision_depth, config.cross_depth) == (9, 5, 3)
    assert values.inner_learning_rate == values.meta_learning_rate == 5e-5


def test_larger_datasets_get_fewer_epochs():
    task = find_task("compositions")
    assert [task.default_epochs(n) for n in (10, 15_000, 100_000, 10**7)] == [30, 30, 10, 3]
