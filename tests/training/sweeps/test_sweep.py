"""`primtrain sweep`. Unless a test is about processes, the jobs run in this one, to be quick."""

import csv
import json
from itertools import chain

import pytest

import primtrain
from primschema import Dataset, PrimError
from primtrain.cli import main
from primtrain.evaluation.metric_names import refuse_unknown_metrics
from primtrain.runs.run import Run
from primtrain.settings import SweepSettings
from primtrain.sweeps import sweep as sweeping
from primtrain.sweeps.grid import variants
from primtrain.tasks import open_benchmark
from training.toy import read, write_dataset
from training.toy_effects import video_world

TINY = {"device": "cpu", "epochs": 1, "width": 8, "clips": 4, "anchors": 4, "depth": 1}
TINY |= {"batch_size": 128}
MODEL = """
from torch import nn

BIAS = 0.0

class Guess(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.words = nn.EmbeddingBag(config.vocabulary_size, len(config.answers))

    def forward(self, words, *others):
        return self.words(words) + BIAS
"""


@pytest.fixture(autouse=True)
def trained(monkeypatch):
    """The names of the runs that were trained, and not only scored."""
    names = []

    def run_here(jobs, devices, threads, on_end):
        for name, job in jobs.items():
            job(devices[0])
            names.extend([] if job.is_trained else [name])
            on_end(name, None)

    monkeypatch.setattr(sweeping, "run_jobs", run_here)
    return names


@pytest.fixture
def sweep(datasets, tmp_path):
    def call(dataset=datasets["tvg"], **keywords):
        return primtrain.sweep(dataset, **TINY | {"out": tmp_path / "sweep"} | keywords)

    return call


def test_each_distinct_combination_is_trained_with_each_seed(sweep, trained, datasets, tmp_path):
    found = sweep(seeds="0,1", vary=["method=baseline,effects", "ssl-weight=1,5"])
    labels = ["method=baseline", "method=effects, ssl_weight=1", "method=effects, ssl_weight=5"]
    assert list(found.runs) == labels and len(trained) == 6
    alone = primtrain.train(
        datasets["tvg"], method="effects", ssl_weight=5, seed=1, out=tmp_path / "alone", **TINY
    )
    assert found.runs[labels[2]][1].metrics == alone.metrics
    rows = [row for row in found.comparison.rows if row["split"] == "test"]
    for row, runs in zip(rows, found.runs.values(), strict=True):
        assert row["R1@0.5"] == pytest.approx(sum(r.metrics["test"]["R1@0.5"] for r in runs) / 2)
    variances = [row["seed_sd"] ** 2 / 2 for row in rows]
    assert rows[2]["seed_se"] == pytest.approx((variances[0] + variances[2]) ** 0.5) != 0

    again = primtrain.compare([*chain(*found.runs.values())], out=tmp_path / "again.svg")
    assert again.rows == found.comparison.rows


def test_a_run_is_reused_only_with_the_same_settings_and_data(sweep, trained, tmp_path):
    (first,) = sweep(method="baseline").runs["all runs"]
    sweep(vary={"method": ["baseline"]})
    assert trained == ["seed0"]

    sweep(method="baseline", learning_rate=0.1)
    world = video_world()
    other = write_dataset(tmp_path / "other", **world | {"train": world["train"][1:]}, task="tvg")
    sweep(other, method="baseline")
    sweep(method="baseline", overwrite=True)
    assert trained == ["seed0", "seed0-2", "seed0-3", "seed0"]
    assert primtrain.Run(first.path).settings == first.settings


def test_a_run_by_other_code_is_not_reused(datasets, trained, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    keywords = {"model": "swept:Guess", "method": "baseline", "epochs": 1, "out": tmp_path / "s"}
    for source in (MODEL, f"# A comment.{MODEL}", MODEL.replace("0.0", "1.0")):
        (tmp_path / "swept.py").write_text(source)
        primtrain.sweep(datasets["vqa"], device="cpu", **keywords)
    assert trained == ["seed0", "seed0-2"]
    rows = primtrain.compare([tmp_path / "s" / n for n in trained], out=tmp_path / "p.svg").rows
    codes = [read(tmp_path / "s" / name, "run.json")["code"] for name in trained]
    assert [row["label"] for row in rows[:2]] == [f"code={code[:6]}" for code in codes]


def test_the_tests_are_scored_only_when_asked_for(sweep, trained, datasets, tmp_path):
    (run,) = sweep(validation_only=True).runs["all runs"]
    assert list(run.metrics) == ["val"]
    (run,) = sweep().runs["all runs"]
    assert trained == ["seed0"]
    assert run.metrics == primtrain.train(datasets["tvg"], out=tmp_path / "alone", **TINY).metrics
    assert {row["split"] for row in sweep(validation_only=True).comparison.rows} == {"val"}


def test_each_seed_starts_from_its_own_run(toy_dataset, tmp_path):
    small = {"seeds": [0, 1], "device": "cpu", "validation_only": True}
    pre = {"method": "pretrain", "width": 8, "heads": 1, "epochs": 1, "out": tmp_path / "pre"}
    primtrain.sweep(toy_dataset, **small, **pre)
    later = {"init": tmp_path / "pre" / "seed{seed}", "episodes": 2, "out": tmp_path / "later"}
    (runs,) = primtrain.sweep(toy_dataset, **small, **later, method="finetune").runs.values()
    assert [read(run.path, "run.json")["init"]["run"][-5:] for run in runs] == ["seed0", "seed1"]
    assert not any("test" in split for run in runs for split in run.metrics)


def test_a_run_that_cannot_start_is_reported_and_the_rest_are_shown(datasets, tmp_path, capsys):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()]
    command = ["sweep", str(datasets["tvg"]), *flags, "--out", str(tmp_path), "--json"]
    assert main([*command, "--vary", "method=basline,baseline"]) == 1
    out, err = capsys.readouterr()
    assert {row["label"] for row in json.loads(out)} == {"method=baseline"}
    assert "'basline'" in err and "method=basline-seed0" in err.splitlines()[-1]
    assert (
        next(csv.DictReader((tmp_path / "comparison.csv").read_text().splitlines()))["seeds"] == "1"
    )


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"vary": "method"}, "as in method=baseline,effects"),
        ({"vary": "epoch=1,2"}, "Did you mean"),
        ({"vary": "seed=1,2"}, "`seeds=`"),
        ({"vary": "width="}, "lacks a value"),
        ({"vary": "epochs=1,many"}, "'many'"),
        ({"preset": "visual-input"}, "same run"),
        ({"metric": "R5@0.5,R1@.7"}, r"'R1@.7', which these runs would not have.* R1@0.7"),
    ],
)
def test_a_mistake_is_refused_before_training(sweep, trained, keywords, message):
    with pytest.raises(PrimError, match=message):
        sweep(**keywords)
    assert not trained


@pytest.mark.parametrize("task", ["compositions", "vqa", "tvg"])
def test_no_metric_that_a_run_has_is_refused(datasets, runs, task):
    names = [name for figures in Run(runs[task]).metrics.values() for name in figures]
    benchmark = open_benchmark(Dataset(datasets[task]))
    refuse_unknown_metrics(names, benchmark)
    with pytest.raises(PrimError, match="'acuracy'"):
        refuse_unknown_metrics([*names, "acuracy"], benchmark)


def test_the_presets_are_the_papers_rows(toy_dataset):
    def rows(preset, *names, **keywords):
        grid = variants(SweepSettings(toy_dataset, preset=preset, **keywords))
        return [tuple(variant.settings(0).get(name) for name in names) for variant in grid]

    assert rows(
        "effect-losses", "method", "invariant_weight", "ssl_weight", "contrastive_weight"
    ) == [
        ("baseline", None, None, None),
        ("effects", 0, None, 0),
        ("effects", None, 0, 0),
        ("effects", None, None, 0),
        ("effects", None, None, None),
    ]
    assert rows("effect-losses", "ssl_weight", vary={"ssl_weight": 5})[1:3] == [(5,), (0,)]
    assert rows("episodes", "episodes", episodes=8) == [(1,), (2,), (4,), (8,)]
    assert rows("shots", "shots", shots=3) == [(2,), (3,)]


@pytest.mark.parametrize(
    ("device", "jobs", "gpus", "expected"),
    [
        ("auto", None, 0, ["cpu"] * 3),
        ("cpu", 2, 2, ["cpu"] * 2),
        ("auto", None, 2, ["cuda:0", "cuda:1"]),
        ("cuda", 3, 2, ["cuda:0", "cuda:1", "cuda:0"]),
        ("cuda:1", None, 2, ["cuda:1"]),
    ],
)
def test_workers_share_the_devices(device, jobs, gpus, expected):
    assert sweeping.share_devices(device, jobs, cores=3, gpus=gpus) == expected
