import json
import shutil
from pathlib import Path

import pytest

from primschema import Dataset
from primschema.verification import verify
from training.toy import world, write_dataset

FORMAT_1 = Path(__file__).parents[1] / "format1"


@pytest.fixture
def run(toy_run, tmp_path):
    return shutil.copytree(toy_run, tmp_path / "run")


def edit_record(run, **changes):
    path = run / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_eval_repeats_the_runs_metrics_exactly(primtrain, run):
    assert primtrain("eval", run, "--json").out == (run / "metrics.json").read_text()


@pytest.mark.parametrize(
    ("name", "dataset"),
    [
        ("run", "dataset"),
        ("lxmert-run", "dataset"),
        ("glt-run", "vqa"),
        ("2d-tan-run", "tvg"),
        ("ms-2d-tan-run", "tvg"),
    ],
)
def test_a_committed_format_1_run_still_gives_its_metrics(primtrain, name, dataset):
    """The folder stands for users' runs. If this fails, mend the code and leave the folder."""
    printed = primtrain("eval", FORMAT_1 / name, "--dataset", FORMAT_1 / dataset, "--json")
    recorded = json.loads((FORMAT_1 / name / "metrics.json").read_text())
    for split, figures in recorded.items():
        found = json.loads(printed.out)[split]
        assert {key: found[key] for key in figures} == pytest.approx(figures, abs=1e-5)


@pytest.mark.parametrize("dataset", ["dataset", "vqa", "tvg"])
def test_a_committed_format_1_dataset_is_still_sound(dataset):
    assert verify(Dataset(FORMAT_1 / dataset)) == []


def test_a_moved_and_resharded_dataset_is_accepted(primtrain, refusal, run, tmp_path):
    edit_record(run, dataset=str(tmp_path / "gone"))
    assert "give --dataset" in refusal("eval", run)
    backwards = {split: samples[::-1] for split, samples in world().items()}
    moved = write_dataset(tmp_path / "moved", **backwards, images_per_shard=7)
    metrics = json.loads(primtrain("eval", run, "--dataset", moved, "--json").out)
    for split, figures in json.loads((run / "metrics.json").read_text()).items():
        assert metrics[split] == pytest.approx(figures, abs=1e-5)


@pytest.mark.parametrize(
    ("split", "change"),
    [
        ("test", {"item_id": "another"}),
        ("test", {"novelty": "novel"}),
        ("test", {"heldout_pairs": ["red kite"]}),
        ("val", {"noun_index": 3}),
        ("train", {"words": ["A", "mauve", "ball", "rolls"]}),
    ],
)
def test_a_dataset_with_one_other_item_is_refused(refusal, run, tmp_path, split, change):
    splits = world()
    splits[split][0].items[0].update(change)
    other = write_dataset(tmp_path / "other", **splits)
    assert f"The {split} items of" in refusal("eval", run, "--dataset", other)


@pytest.mark.parametrize("change", [{"seed": 1}, {"with_features": False}])
def test_a_dataset_with_other_features_is_refused(refusal, run, tmp_path, change):
    other = write_dataset(tmp_path / "other", **world(**change))
    assert "The train features of" in refusal("eval", run, "--dataset", other)


@pytest.mark.parametrize(
    "name", ["run.json", "model.safetensors", "pretrained.safetensors", "vocabulary.json"]
)
def test_a_damaged_or_missing_file_is_named(refusal, run, name):
    path = run / name
    path.write_bytes(path.read_bytes()[:-4] + bytes(4))
    assert name in refusal("eval", run)
    path.unlink()
    assert name in refusal("eval", run)


def test_a_newer_format_is_refused_and_unknown_keys_are_not(primtrain, refusal, run):
    edit_record(run, added_later=True)
    assert "test_novel" in primtrain("eval", run).out
    edit_record(run, format_version=2)
    assert "run format 2" in refusal("eval", run)


def test_an_unfinished_run_is_scored_with_a_warning(primtrain, refusal, run):
    edit_record(run, outcome=None)
    assert "has not finished" in primtrain("eval", run).err
    (run / "model.safetensors").write_bytes(b"cut")
    assert "model.safetensors is damaged" in refusal("eval", run)


@pytest.mark.parametrize("name", ["vqa", "tvg"])
def test_a_column_that_a_released_dataset_lacks_is_null_on_request(name):
    dataset = Dataset(FORMAT_1 / name)
    assert "visual_similarity" not in dataset.items("train").column_names
    for columns in (["visual_similarity"], ["item_id", "visual_similarity", "words"]):
        items = dataset.items("train", columns)
        assert items.column_names == columns
        assert items["visual_similarity"].null_count == dataset.manifest.splits["train"].items
