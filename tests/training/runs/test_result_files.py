"""Predictions that name their items by the source's own ids."""

import json
import shutil
from pathlib import Path

import pytest

from primschema import Dataset
from primschema.hashing import item_id
from primtrain.evaluation.result_formats import RESULT_FORMATS
from training.toy import read, write_dataset
from training.toy_effects import scene


def asked(image, **answers):
    """Each keyword is q and a question's id."""
    sample = scene(image, [[1]], *((f"what {q}", given, [1]) for q, given in answers.items()))
    for item, name in zip(sample.items, answers, strict=True):
        item |= {"text_id": name[1:], "item_id": item_id(image, name[1:])}
    return sample


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    test = [asked("7", q70=["cat"] * 2 + ["dog"] * 8, q71=["yes"]), asked("8", q80=["3"])]
    splits = [asked("1", q10=["no"])], [asked("2", q20=["no"], q21=["no"])], test
    again = [asked("9", q21=["no"])]
    return write_dataset(tmp_path_factory.mktemp("ids"), *splits, test_again=again, task="vqa")


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return write


ANSWERS = {80: "3", 70: "cat", 71: "yes"}
RESULTS = [{"question_id": question, "answer": answer} for question, answer in ANSWERS.items()]


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("results.json", RESULTS, []),
        ("gqa.json", [{"questionId": str(q), "prediction": a} for q, a in ANSWERS.items()], []),
        ("pandas.csv", ",question_id,answer\n0,80.0,3.0\n1,70.0,cat\n2,71.0,True\n", []),
        ("a.csv", "My model\n\nImage ID;QID;Answer\n8;80;3,0\n7;70;Cat\n7;71;Yes.\n", []),
        ("b.tsv", "q\tanswer\tout\n80\t\t3\n70\t\tcat\n71\t\tyes", ["--columns=qid=q,answer=out"]),
    ],
)
def test_every_spelling_of_a_result_file_scores_alike(
    primtrain, dataset, file, name, content, flags
):
    figures = json.loads(primtrain("score", dataset, file(name, content), *flags, "--json").out)
    assert (list(figures), figures["test"]["accuracy"]) == (["test"], pytest.approx(2.6 / 3))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (RESULTS[1:], "(text '80' on '8')"),
        ([*RESULTS, {"question_id": 10, "answer": "no"}], "1 ids, such as '10'"),
        ([*RESULTS, {"question_id": "80", "answer": "4"}], "has another prediction"),
        ([RESULTS[0] | {"image_id": 7}], "text '80' on '7', but the dataset has it on '8'"),
        ([{"question_id": 21, "answer": "no"}], "2 items have the text id '21'"),
        ([{"question_id": 80, "output": "3"}], "name it with --columns"),
    ],
)
def test_a_doubtful_result_file_is_refused(refusal, dataset, file, rows, message):
    assert message in refusal("score", dataset, file("results.json", rows))


def test_answers_to_questions_that_the_build_left_out_are_passed_over(
    primtrain, refusal, dataset, file, tmp_path
):
    copy = Path(shutil.copytree(dataset, tmp_path / "copy"))
    tally = {"read": 9, "kept": 7, "excluded": 1, "dropped": 1, "repaired": 0}
    tally["excluded_by_reason"] = {"missing media": 1}
    manifest = read(copy, "manifest.json") | {"counts": {"text": tally}}
    (copy / "manifest.json").write_text(json.dumps(manifest))
    more = [{"question_id": question, "answer": "no"} for question in (90, 91, 92)]
    scored = primtrain("score", copy, file("results.json", RESULTS + more[:2]), "--json")
    assert json.loads(scored.out)["test"]["accuracy"] == pytest.approx(2.6 / 3)
    assert "2 ids, such as '90', that are not scored" in scored.err
    assert "3 ids" in refusal("score", copy, file("results.json", RESULTS + more))


def test_the_image_tells_equal_ids_apart(primtrain, dataset, file):
    path = file("results.json", [{"question_id": 21, "image_id": 9, "answer": "no"}])
    assert list(json.loads(primtrain("score", dataset, path, "--json").out)) == ["test_again"]


def test_true_answers_beside_the_predictions_are_warned_of(primtrain, dataset, file):
    path = file("results.json", [row | {"prediction": "no"} for row in RESULTS])
    assert "answer=prediction" in primtrain("score", dataset, path).err


@pytest.mark.parametrize(
    ("ids", "written"), [(["70", "0"], [70, 0]), (["070", "8"], ["070", "8"]), (["a"], ["a"])]
)
def test_ids_are_written_as_the_source_had_them(ids, written):
    records = RESULT_FORMATS["vqa"].records([{"text_id": each, "answer": "x"} for each in ids])
    assert records == [{"question_id": each, "answer": "x"} for each in written]


@pytest.mark.parametrize(
    ("flags", "splits"), [([], ["test", "closure"]), (["--split=val"], ["val"])]
)
def test_a_runs_result_file_scores_as_the_run_did(
    primtrain, datasets, runs, tmp_path, flags, splits
):
    primtrain("predict", runs["vqa"], "--out", tmp_path / "results.json", *flags)
    records = read(tmp_path, "results.json")
    assert len(records) == sum(len(Dataset(datasets["vqa"]).items(split)) for split in splits)
    assert list(records[0]) == ["question_id", "answer", "image_id"]
    scored = primtrain("score", datasets["vqa"], tmp_path / "results.json", "--json").out
    assert json.loads(scored) == {name: read(runs["vqa"], "metrics.json")[name] for name in splits}


def test_a_result_file_that_cannot_be_written_is_refused(refusal, runs):
    assert "ends in .json" in refusal("predict", runs["vqa"], "--format=vqa")
    assert "is for vqa runs" in refusal("predict", runs["tvg"], "--format=vqa")
    assert "Choose among val, test" in refusal("predict", runs["vqa"], "--split=train")
