"""`primtrain predict`, `score` and `compare`."""

import csv
import json
import shutil

import numpy as np
import pytest

from primschema import Dataset
from training.toy import read, world, write_dataset
from training.toy_effects import SMALL


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def truth(dataset, split="test"):
    items = Dataset(dataset).items(split).to_pylist()
    return [{"item_id": item["item_id"], "answer": item["answers"][0]} for item in items]


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
@pytest.mark.parametrize("task", ["compositions", "vqa", "tvg"])
def test_a_runs_predictions_score_as_the_run_did(primtrain, datasets, runs, tmp_path, task, suffix):
    primtrain("predict", runs[task], "--out", tmp_path / f"p{suffix}")
    scored = json.loads(primtrain("score", datasets[task], tmp_path / f"p{suffix}", "--json").out)
    needs_a_model = ("entropy", "change", "uncorrected")
    assert scored == {
        split: {k: v for k, v in figures.items() if not any(part in k for part in needs_a_model)}
        for split, figures in read(runs[task], "metrics.json").items()
        if "pretrained" not in split
    }


def test_true_moments_score_100_from_a_spreadsheet(primtrain, datasets, tmp_path):
    items = Dataset(datasets["tvg"]).items("test").to_pylist()[::-1]
    lines = ["Item_ID; start; end", "", *(f"{i['item_id']};{i['start']};{i['end']}" for i in items)]
    (tmp_path / "p.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    out, err = primtrain("score", datasets["tvg"], tmp_path / "p.csv", "--json")
    (figures,) = json.loads(out).values()
    assert (figures["R1@0.7"], figures["mIoU"], "R5@0.7" in figures) == (100, 100, False)
    assert "no item of novel_composition" in err


def test_answers_match_whatever_their_case_in_a_json_list(primtrain, datasets, tmp_path):
    rows = [row | {"answer": f" {row['answer'].title()}"} for row in truth(datasets["vqa"])]
    (tmp_path / "p.json").write_text(json.dumps(rows, indent=1), encoding="utf-16")
    out = primtrain("score", datasets["vqa"], tmp_path / "p.json", "--json").out
    assert json.loads(out)["test"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1:], "lacks 1 of the 40 items of test"),
        (lambda rows: [*rows, {"item_id": "x", "answer": "red"}], "1 ids, such as 'x'"),
        (lambda rows: [*rows, rows[0] | {"answer": "x"}], "line 41: item"),
        (lambda rows: [rows[0] | {"answer": None}], "line 1: it needs an `answer`"),
        (lambda rows: [*rows, ["x"]], "line 41: not a JSON object"),
        (lambda rows: [*rows, {"answer": "red"}], "a record with an `item_id`"),
        (lambda rows: [], "is empty"),
    ],
)
def test_faulty_predictions_are_refused(refusal, datasets, tmp_path, change, message):
    path = write_lines(tmp_path / "p.jsonl", change(truth(datasets["vqa"])))
    assert message in refusal("score", datasets["vqa"], path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.jsonl", '\n{"item_id": ', "line 2: not valid JSON"),
        ("p.jsonl", '{"item_id": "x", "start": 3, "end": 1}', "ends before it starts"),
        ("p.jsonl", '{"item_id": "x", "moments": [[NaN, 1]]}', "not finite"),
        ("p.jsonl", '{"item_id": "x", "moments": [0, 1]}', "a list of such pairs"),
        ("p.jsonl", '{"item_id": "x", "moments": ["12", "34"]}', "a list of such pairs"),
        ("p.csv", "item_id,moments\nx,[[1 2]]", "a list of such pairs"),
        ("p.csv", "item_id,start,end\nx,1,5,2,5", "more cells than the header"),
        ("p.csv", "item_id,start,end,End\nx,1,5,6", "two columns for end"),
        ("p.csv", "x,1,5", "no column titled item_id"),
        ("p.csv", "item_id,start,end", "is empty"),
        ("p.parquet", "text", "cannot be read"),
        ("p.pkl", "", "must end in"),
    ],
)
def test_faulty_files_are_refused(refusal, datasets, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert message in refusal("score", datasets["tvg"], tmp_path / name)


def test_predictions_from_another_holdout_are_refused(primtrain, refusal, toy_run, tmp_path):
    """The test items are the very same, so their ids cannot tell."""
    splits = world()
    other = write_dataset(tmp_path / "data", **splits | {"train": splits["train"][1:]})
    primtrain("predict", toy_run, "--out", tmp_path / "p.jsonl")
    assert "made on other items" in refusal("score", other, tmp_path / "p.jsonl")


def test_differences_are_paired(primtrain, datasets, tmp_path):
    """Each model is right on half the images, and the second on one question more in each."""
    items = Dataset(datasets["vqa"]).items("test").to_pylist()
    for name, extra in {"first": False, "second": True}.items():
        rows, seen = truth(datasets["vqa"]), set()
        for row, item in zip(rows, items, strict=True):
            opens_image = item["media_id"] not in seen
            seen.add(item["media_id"])
            if not (extra if opens_image else len(seen) <= 8):
                row["answer"] = "wrong"
        path = write_lines(tmp_path / "p.jsonl", rows)
        primtrain("score", datasets["vqa"], path, "--out", tmp_path / name)
    folders, plot = (tmp_path / "first", tmp_path / "second"), tmp_path / "plot.png"
    first, second = json.loads(primtrain("compare", *folders, "--out", plot, "--json").out)
    assert (first["accuracy"], second["difference"]) == pytest.approx((12 / 40, 16 / 40))
    assert first["accuracy_high"] - first["accuracy_low"] > 0.2
    assert second["difference_high"] - second["difference_low"] < 0.1
    assert plot.read_bytes().startswith(b"\x89PNG")
    table = list(csv.DictReader(plot.with_suffix(".csv").read_text().splitlines()))
    assert [row["run"] for row in table] == ["first", "second"]


def test_runs_that_differ_in_seed_alone_are_averaged(primtrain, datasets, runs, tmp_path):
    seeds = [tmp_path / f"base-seed{seed}" for seed in (0, 1)]
    for seed, out in enumerate(seeds):
        flags = ("--method", "baseline", "--epochs", "1", "--seed", seed)
        primtrain("run", datasets["tvg"], "--out", out, *SMALL["tvg"], *flags)
    flags = ("--metric", "mIoU", "--out", tmp_path / "plot.png", "--json")
    rows = json.loads(primtrain("compare", *seeds, runs["tvg"], *flags).out)
    base, effects = (row for row in rows if row["split"] == "test_pooled")
    *values, last = (read(r, "metrics.json")["test_pooled"]["mIoU"] for r in (*seeds, runs["tvg"]))
    assert (base["run"], base["seeds"], effects["seeds"]) == ("base", 2, 1)
    assert (base["mIoU"], base["seed_sd"]) == pytest.approx(
        (np.mean(values), np.std(values, ddof=1))
    )
    assert effects["difference"] == pytest.approx(last - np.mean(values))


def test_runs_from_different_experiments_are_no_replicates(primtrain, datasets, tmp_path):
    def run(name, *flags):
        once = ("--method=baseline", "--epochs=1", "--out", tmp_path / name)
        primtrain("run", datasets["tvg"], *SMALL["tvg"], *once, *flags)
        return tmp_path / name

    starts = [run("a0"), run("a1", "--seed=1"), run("b", "--learning-rate=0.1")]
    later = [run(f"then{n}", "--init", start, "--seed", n) for n, start in enumerate(starts)]
    rows = json.loads(primtrain("compare", *later, "--out", tmp_path / "plot.png", "--json").out)
    assert [row["seeds"] for row in rows if row["split"] == "val"] == [2, 1]


def test_what_does_not_compare_is_refused(refusal, datasets, runs, tmp_path):
    assert "used different items" in refusal("compare", runs["vqa"], runs["tvg"])
    assert "no readable scores.parquet" in refusal("compare", runs["vqa"], tmp_path)
    assert "See accuracy" in refusal("compare", runs["vqa"], "--metric", "mIoU")
    run = shutil.copytree(runs["vqa"], tmp_path / "run")
    assert "holds a run" in refusal("score", datasets["vqa"], "p.jsonl", "--out", run)


@pytest.mark.parametrize("name", ["pairs.csv", "scores.parquet", "metrics.json"])
def test_score_spares_a_users_own_files(refusal, datasets, tmp_path, name):
    path = write_lines(tmp_path / "p.jsonl", truth(datasets["vqa"]))
    (tmp_path / name).write_text("red bus\n")
    assert name in refusal("score", datasets["vqa"], path, "--out", tmp_path)
    assert (tmp_path / name).read_text() == "red bus\n"


def test_score_replaces_only_its_own_pairs(primtrain, refusal, datasets, tmp_path):
    items = Dataset(datasets["compositions"]).items("test", ["item_id", "modifier", "noun"])
    pairs = write_lines(tmp_path / "pairs.jsonl", items.to_pylist())
    answers = write_lines(tmp_path / "answers.jsonl", truth(datasets["vqa"]))
    for _ in range(2):
        primtrain("score", datasets["compositions"], pairs, "--out", tmp_path)
    primtrain("score", datasets["vqa"], answers, "--out", tmp_path)
    assert not (tmp_path / "pairs.csv").exists()
    (tmp_path / "pairs.csv").write_text("red bus\n")
    assert "pairs.csv" in refusal("score", datasets["vqa"], answers, "--out", tmp_path)


@pytest.fixture
def scored(primtrain, datasets, tmp_path):
    """A folder with the scores of the true answers to some splits."""

    def score(*splits):
        rows = [row for split in splits for row in truth(datasets["vqa"], split)]
        out = tmp_path / "-".join(splits)
        primtrain("score", datasets["vqa"], write_lines(tmp_path / "p.jsonl", rows), "--out", out)
        return out

    return score


def test_compare_replaces_only_its_own_table(primtrain, refusal, scored, tmp_path):
    command = ("compare", scored("test"), "--out", tmp_path / "theirs.svg")
    primtrain(*command)
    primtrain(*command)
    (tmp_path / "theirs.csv").write_text("item_id,answer\n")
    assert "theirs.csv" in refusal(*command)
    assert (tmp_path / "theirs.csv").read_text() == "item_id,answer\n"


def test_compare_names_a_split_that_the_first_entry_lacks(primtrain, scored, tmp_path):
    folders = scored("test"), scored("test", "closure")
    assert "closure is left out" in primtrain("compare", *folders, "--out", tmp_path / "p.svg").err


def test_ranked_moments_in_a_csv_cell(primtrain, datasets, tmp_path):
    items = Dataset(datasets["tvg"]).items("test").to_pylist()
    lines = [f'{i["item_id"]},"[[900, 901], ({i["start"]}, {i["end"]})]"' for i in items]
    (tmp_path / "p.csv").write_text("\n".join(["item_id,moments", *lines]))
    test = json.loads(primtrain("score", datasets["tvg"], tmp_path / "p.csv", "--json").out)["test"]
    assert (test["R1@0.7"], test["R5@0.7"]) == (0, 100)


def test_empty_predictions_are_warned_of(primtrain, datasets, tmp_path):
    lines = [f"{row['item_id']}," for row in truth(datasets["vqa"])]
    (tmp_path / "p.csv").write_text("\n".join(["item_id,answer", *lines]))
    assert "for 40 of 40 items" in primtrain("score", datasets["vqa"], tmp_path / "p.csv").err


def test_a_word_matches_however_its_accent_is_encoded(primtrain, tmp_path):
    splits = world()
    for item in (item for sample in splits["test"] for item in sample.items):
        item["words"][item["noun_index"]] = "caf\u00e9"
    dataset = write_dataset(tmp_path / "data", **splits)
    items = Dataset(dataset).items("test", ["item_id", "modifier"]).to_pylist()
    path = write_lines(tmp_path / "p.jsonl", [item | {"noun": "cafe\u0301"} for item in items])
    figures = json.loads(primtrain("score", dataset, path, "--json").out)
    assert figures["test_seen"]["noun_accuracy"] == 1
