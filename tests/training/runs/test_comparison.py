"""The labels of `primtrain compare`, and the files that it writes."""

import csv
import json
import shutil

import pytest
from markdown_it import MarkdownIt

import primtrain
from training.toy import read

NAMES = ["lr_$LR_$SEED", "=cmd|x", "_a*b*<i>&amp;", "[50%] \\input{x} #~^", "red\x1b[31m"]


@pytest.fixture
def altered(runs, tmp_path):
    """A copy of a run, whose record has other settings."""

    def copy(name, **settings):
        path = shutil.copytree(runs["tvg"], tmp_path / name)
        record = read(path, "run.json")
        record["settings"] |= settings
        (path / "run.json").write_text(json.dumps(record))
        return path

    return copy


def test_rows_are_labelled_by_what_differs(altered, tmp_path):
    folders = [
        altered("a", learning_rate=0.1),
        altered("b", learning_rate=0.1, seed=1),
        altered("c", learning_rate=0.0003, width=99),
    ]
    rows = primtrain.compare(folders, split="val", out=tmp_path / "plot.svg").rows
    assert [(row["label"], row["run"], row["seeds"]) for row in rows] == [
        ("width=16, learning_rate=0.1", "a", 2),
        ("width=99, learning_rate=0.0003", "c", 1),
    ]


def test_several_metrics_go_into_each_file(toy_run, tmp_path):
    copy = shutil.copytree(toy_run, tmp_path / "copy")
    metrics = read(copy, "metrics.json")
    val = dict(metrics["val"])
    metrics["val"]["cross_entropy"] += 0.5
    (copy / "metrics.json").write_text(json.dumps(metrics))
    keywords = {"metric": "accuracy,cross_entropy", "split": ["val"], "out": tmp_path / "p.svg"}
    _, row = primtrain.compare([toy_run, copy], **keywords).rows
    assert (row["difference"], row["cross_entropy_difference"]) == pytest.approx((0, 0.5))
    assert "cross_entropy_low" not in row
    accuracy, low, high = (f"{val[f'accuracy{end}']:.4f}" for end in ("", "_low", "_high"))
    assert f"| copy | 1 | {accuracy} [{low}, {high}] |" in (tmp_path / "p.md").read_text()
    assert r"copy & $1$ & $+0.5000$ \\" in (tmp_path / "p.tex").read_text()


def test_names_stay_text(primtrain, altered, tmp_path):
    printed = primtrain("compare", *map(altered, NAMES), "--split=val", "--out", tmp_path / "p.svg")
    shown = [*NAMES[:-1], r"red\x1b[31m"]
    assert all(name in printed.out for name in shown) and "\x1b" not in printed.out
    table = csv.DictReader((tmp_path / "p.csv").read_text().splitlines())
    assert [row["run"] for row in table] == [shown[0], "'=cmd|x", *shown[2:]]
    tokens = MarkdownIt().enable("table").parse((tmp_path / "p.md").read_text())
    cells = [[(c.type, c.content) for c in token.children] for token in tokens if token.children]
    assert all([("text", name)] in cells for name in shown)
    latex = (tmp_path / "p.tex").read_text()
    assert r"lr\_\$LR\_\$SEED &" in latex and r"{[}50\%{]} \textbackslash{}input\{x\}" in latex


def test_a_users_own_documents_are_spared(primtrain, runs, tmp_path):
    (tmp_path / "paper.tex").write_text("mine")
    printed = primtrain("compare", runs["vqa"], "--split=val", "--out", tmp_path / "paper.svg")
    assert "paper.tex is left as it is" in printed.err
    assert (tmp_path / "paper.tex").read_text() == "mine"


def test_compositions_lead_with_both_words_and_keep_their_accuracy(toy_run, tmp_path):
    comparison = primtrain.compare([toy_run], out=tmp_path / "plot.svg")
    assert comparison.metrics == ("both_accuracy", "harmonic_mean", "accuracy")
    assert [row["split"] for row in comparison.rows if "harmonic_mean" in row] == ["test_novel"]
