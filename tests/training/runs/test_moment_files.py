"""Moment-DETR's file of predictions, and moments that are not in seconds."""

import json

import pytest

from primschema.hashing import item_id
from training.toy import write_dataset
from training.toy_effects import SMALL, video


def films(first_qid, *queries):
    """A video of 100 s for each query, which is a list of its true moments."""
    samples = []
    for qid, (first, *others) in enumerate(queries, start=first_qid):
        features = [[clip % 3] for clip in range(16)]
        samples.append(video(f"film{qid}", features, 100.0, ("see a kite", *first, *others)))
        samples[-1].items[0] |= {"text_id": str(qid), "item_id": item_id(f"film{qid}", str(qid))}
    return samples


def dataset_with(folder, *test):
    train, val = films(0, [(0, 25)], [(50, 75)]), films(5, [(0, 25)])
    return write_dataset(folder / "data", train, val, films(10, *test), task="tvg")


@pytest.fixture
def score(primtrain, tmp_path):
    dataset = dataset_with(tmp_path, [(10, 30)], [(60, 90)])

    def score(*lists):
        rows = [{"qid": qid, "pred_relevant_windows": each} for qid, each in enumerate(lists, 10)]
        (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, rows)))
        result = primtrain("score", dataset, tmp_path / "p.jsonl", "--json")
        return json.loads(result.out)["test"], " ".join(result.err.split())

    return score


def test_scores_give_map_even_with_one_true_moment(score):
    figures, said = score([[10, 30, 0.9], [0, 5, 0.2]], [[0, 5, 0.9], [60, 90, 0.9]])
    assert [figures[name] for name in ("R1@0.5", "R5@0.5", "mAP@0.5:0.95")] == [50, 100, 75]
    assert "arning" not in said
    assert "mAP@0.5" not in score([[10, 30]], [[0, 5], [60, 90]])[0]


def test_only_map_sorts_by_score_and_only_the_first_ten(score):
    late = [[0, 5, -1]] * 10 + [[60, 90, 9]]
    figures, said = score([[0, 5, -3], [10, 30, -2]], late)
    assert (figures["R1@0.5"], figures["mAP@0.5"]) == (0, 50)
    assert "2 of 2 lists of moments are not in the order of their scores" in said


@pytest.mark.parametrize(
    ("factor", "unit"), [(1000, "milliseconds"), (30, "frames"), (0.01, "fractions")]
)
def test_other_units_are_warned_of(score, factor, unit):
    figures, said = score([[10 * factor, 30 * factor]], [[60 * factor, 90 * factor]])
    assert (figures["mIoU"], f"look like {unit}" in said) == (0, True)


@pytest.mark.parametrize(
    ("windows", "message"),
    [("[[0, 5, 1], [0, 6]]", "or of [start, end, score]"), ("[[0, 5, NaN]]", "not a number")],
)
def test_faulty_scores_are_refused(refusal, tmp_path, windows, message):
    (tmp_path / "p.jsonl").write_text(f'{{"qid": 10, "pred_relevant_windows": {windows}}}')
    assert message in refusal("score", dataset_with(tmp_path, [(10, 30)]), tmp_path / "p.jsonl")


@pytest.mark.parametrize(("second", "written"), [([], 5), ([(50, 75)], 10)])
def test_both_files_of_a_run_score_as_the_run_did(primtrain, tmp_path, second, written):
    dataset, run = dataset_with(tmp_path, [(0, 25), *second], [(25, 100)]), tmp_path / "run"
    flags = *SMALL["tvg"], "--epochs", "1", "--clips", "8", "--anchors", "8"
    own = json.loads(primtrain("run", dataset, *flags, "--out", run, "--json").out)["test"]
    assert ("mAP@0.5" in own) == bool(second)
    first = {}
    for name in ("primtrain", "moment-detr"):
        file = tmp_path / f"{name}.jsonl"
        primtrain("predict", run, "--format", name, "--out", file)
        first[name] = json.loads(file.read_text().splitlines()[0])
        scored = json.loads(primtrain("score", dataset, file, "--json").out)["test"]
        assert {key: scored[key] for key in own} == own
    assert len(first["primtrain"]["moments"]) == written
    scores = [score for *_, score in first["moment-detr"].pop("pred_relevant_windows")]
    assert (len(scores), scores) == (10, sorted(scores, reverse=True))
    assert first["moment-detr"] == {"qid": 10, "query": "see a kite", "vid": "film10"}
