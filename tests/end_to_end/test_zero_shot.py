"""Benchmarks of choices, and CLIP-like models scored on them."""

import json
import shutil
from collections import Counter
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
import webdataset
from PIL import Image

import primprep as prep
import primtrain
from corpora import write_jsonl
from plain_clip import plain_cosines
from primschema import PrimError, read_choices
from primschema.negatives import evaluation_pairs
from primtrain.cli import main
from tiny_clip import write_tiny_clip, write_transformers_clip

LONG = "very " * 40
WORDS = ["red", "green", "blue", "ball", "cube", "cone", "big", "small", "dog", "cat"]


def rows_of(number):
    words = np.random.default_rng(number).permutation(WORDS).tolist()
    caption = " ".join(words[:4])
    false = {
        "swap": [" ".join(words[3::-1])],
        "add_obj": [f"{caption} {word}" for word in words[4:6]],
        "case": [caption.upper()],
    }
    row = {"image": f"{number}.png", "caption": caption}
    return [row | {"id": kind, "kind": kind, "negatives": false[kind]} for kind in false]


ROWS = [
    *(row for number in range(24) for row in rows_of(number)),
    {"id": "long", "image": "0.png", "caption": f"{LONG}red", "negatives": [f"{LONG}<b>blue</b>"]},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("choices"), np.random.default_rng(0)
    for n in range(24):
        pixels = random.integers(256, size=(2, 3, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((60, 40)).save(folder / f"{n}.png")
    write_jsonl(folder / "mine.jsonl", ROWS)
    return folder


@pytest.fixture(scope="module")
def where(folder, scheduler):
    return {"cache": folder / "cache", "scheduler": scheduler}


@pytest.fixture(scope="module")
def dataset(folder, where):
    return prep.build_compositions(
        "choices", source=folder / "mine.jsonl", out=folder / "set", **where
    )


@pytest.fixture(scope="module")
def scored(dataset, clip, folder):
    return primtrain.zero_shot(dataset, model=clip, out=folder / "run")


def test_the_dataset_is_a_test_with_shuffled_choices(dataset):
    assert (dataset.sizes, dataset.layers) == ({"test": len(ROWS)}, ["images"])
    items = read_choices(dataset, "test").to_pylist()
    assert all(item["choices"][item["true_choice"]] == item["text"] for item in items)
    assert {item["true_choice"] for item in items} == {0, 1, 2}


def test_it_can_be_checked_and_shown(dataset, primprep):
    assert primprep("verify", dataset.root)["ok"]
    blind = primprep("audit", dataset.root)["checks"]["blind_choices"]
    assert blind["status"] == "warn"
    assert blind["figures"]["accuracies"]["test/add_obj"]["length"] == 1
    assert blind["figures"]["accuracies"]["test/case"]["length"] == 0.5
    assert primprep("inspect", dataset.root)["examples"]
    prep.write_report(dataset, out="report.html")
    assert "<b>False:</b>" in Path("report.html").read_text()
    page = dataset.show(
        "test", dataset.items("test")["text_id"].index("long").as_py()
    )._repr_html_()
    assert "&lt;b&gt;blue" in page


def test_an_export_carries_the_false_captions(dataset, tmp_path):
    export = prep.export_dataset(dataset, out=tmp_path / "out")
    exported = [
        (sample["txt"].decode(), each["text"], each["kind"])
        for sample in webdataset.WebDataset(export.tars("test"), shardshuffle=False)
        for each in json.loads(sample["json"])["negatives"]
    ]
    given = [(row["caption"], text, row.get("kind")) for row in ROWS for text in row["negatives"]]
    assert Counter(exported) == Counter(given)


def test_a_build_needs_its_images_and_takes_no_setting_of_compositions(primprep, folder, scheduler):
    shutil.copy(folder / "mine.jsonl", ".")
    build = ("build", "choices", "--source", "mine.jsonl", "--scheduler", scheduler)
    assert "24 of 24 images are missing" in primprep(*build, fails=True)
    assert "--shots is for compositions" in primprep(*build, "--shots", 2, fails=True)
    assert "--source" in primprep("build", "choices", fails=True)


def test_scores_are_those_of_plain_open_clip(scored, clip, folder):
    cosines, right = plain_cosines(clip.removeprefix("clip:")), {}
    for row in (row for row in ROWS if row["id"] in ("swap", "add_obj")):
        true, *false = cosines(folder / row["image"], [row["caption"], *row["negatives"]])
        right.setdefault(row["kind"], []).append(true > max(false))
    test = json.loads((scored.path / "metrics.json").read_text())["test"]
    assert 0 < test["accuracy"] == sum(map(sum, right.values())) / len(ROWS)
    assert test["accuracy_low"] < test["accuracy"] < test["accuracy_high"]
    for kind, each in right.items():
        assert test[f"accuracy/{kind}"] == pytest.approx(fmean(each))
    assert test["mean_of_kinds"] == pytest.approx(sum(map(fmean, right.values())) / 3)
    assert test["accuracy_without_add"] == sum(right["swap"]) / test["items_without_add"]
    assert test["chance"] == pytest.approx((24 / 3 + 49 / 2) / 73)
    assert test["blind_length/add_obj"] == 1


def test_ties_are_wrong_and_cut_texts_are_counted(scored):
    test = scored.metrics["test"]
    assert (test["accuracy/case"], test["tied"], test["truncated_texts"]) == (0, 25 / 73, 2)


def test_its_predictions_score_and_compare(dataset, scored, tmp_path):
    again = primtrain.score(dataset, scored.path / "predictions.jsonl", out=tmp_path / "again")
    assert again.metrics["test"].items() < scored.metrics["test"].items()
    runs, plot = [scored, tmp_path / "again"], tmp_path / "plot.png"
    assert primtrain.compare(runs, metric="accuracy/swap", out=plot).rows[1]["difference"] == 0
    with pytest.raises(PrimError, match="holds a run"):
        primtrain.score(dataset, scored.path / "predictions.jsonl", out=scored.path)


def test_predictions_of_any_model(dataset, tmp_path, capsys):
    items = read_choices(dataset, "test").to_pylist()

    def score(predict):
        write_jsonl(tmp_path / "p.jsonl", [{"item_id": i["item_id"], **predict(i)} for i in items])
        return primtrain.score(dataset, tmp_path / "p.jsonl").metrics["test"]["accuracy"]

    assert score(lambda item: {"choice": item["text"]}) == 1
    assert score(lambda item: {"scores": [1 for _ in item["choices"]]}) == 0
    assert 0.3 < score(lambda item: {"scores": [3, 2, 1][: len(item["choices"])]}) < 0.6
    assert "order of `choices`" in capsys.readouterr().err
    for prediction, message in [
        ({"choice": "B"}, "none of its `choices`"),
        ({"scores": [0.5]}, "has 1 scores"),
        ({"scores": [float("nan"), 1]}, "finite number"),
    ]:
        with pytest.raises(PrimError, match=message):
            score(lambda item, prediction=prediction: prediction)


def test_several_models_of_both_libraries(dataset, clip, scored, tmp_path, capsys):
    siglip = write_transformers_clip(tmp_path / "siglip", "siglip")
    command = [
        "zero-shot",
        dataset.root,
        "--model",
        f"{clip},{siglip}",
        "--out",
        str(tmp_path / "o"),
    ]
    assert main([*command, "--json"]) == 0
    models = json.loads(capsys.readouterr().out)
    assert list(models) == [clip, siglip] and models[clip] == scored.metrics
    assert len(list(tmp_path.glob("o/*/metrics.json"))) == 2
    assert (tmp_path / "o/comparison.csv").is_file()


def test_clear_errors(dataset, clip, tmp_path, monkeypatch):
    (tmp_path / "metrics.json").write_text("mine")
    for keywords, message in [
        ({"model": "vlbert"}, "is not a CLIP model"),
        ({"model": f"clip:local-dir:{tmp_path}"}, "Found no open_clip_config.json"),
        ({"model": clip, "split": "val"}, "Choose among test"),
        ({"model": clip}, "holds a metrics.json"),
    ]:
        with pytest.raises(PrimError, match=message):
            primtrain.zero_shot(dataset, out=tmp_path, **keywords)
    with pytest.raises(PrimError, match="primtrain zero-shot"):
        primtrain.train(dataset, out=tmp_path / "run")
    monkeypatch.setattr("primtrain.clip.model.find_spec", lambda name: None)
    with pytest.raises(PrimError, match=r"training\[clip\]"):
        primtrain.zero_shot(dataset, model=clip, out=tmp_path / "run")


def test_stored_embeddings_serve_only_the_model_that_made_them(
    folder, where, clip, scored, tmp_path
):
    source, out = folder / "mine.jsonl", tmp_path / "set"
    prep.build_choices(source=source, out=out, regions=clip, precision="fp32", **where)
    prep.remove_layer(out, "images")
    moved = "clip:local-dir:" + str(shutil.copytree(clip.split(":")[2], tmp_path / "moved"))
    other = write_tiny_clip(tmp_path / "other", seed=1)

    def cosines(result):
        lines = (result.path / "predictions.jsonl").read_text().splitlines()
        return [score for line in lines for score in json.loads(line)["scores"]]

    stored = primtrain.zero_shot(out, model=moved, out=tmp_path / "run")
    assert cosines(stored) == pytest.approx(cosines(scored), abs=1e-3)
    with pytest.raises(PrimError, match=r"its features are those of clip.*primprep add images"):
        primtrain.zero_shot(out, model=other, out=tmp_path / "run")

    prep.add_layer(out, "features", regions=other, precision="fp32", source=source, **where)
    from_layer = cosines(primtrain.zero_shot(out, model=other, out=tmp_path / "run"))
    from_pictures = cosines(primtrain.zero_shot(folder / "set", model=other, out=tmp_path / "run"))
    assert from_layer == pytest.approx(from_pictures, abs=1e-3)


def test_a_layer_that_lacks_an_image_is_refused(folder, dataset, where, clip, tmp_path):
    copy = shutil.copytree(dataset.root, tmp_path / "set")
    (tmp_path / "images").mkdir()
    for n in range(1, 24):
        shutil.copy(folder / f"{n}.png", tmp_path / "images")
    prep.add_layer(copy, "images", images=tmp_path / "images", skip_missing=True, **where)
    with pytest.raises(PrimError, match="lacks 1 image"):
        primtrain.zero_shot(copy, model=clip, out=tmp_path / "run")


def test_a_composition_dataset_is_scored_by_novelty_and_on_retrieval(world, where, clip, tmp_path):
    out, run = tmp_path / "set", tmp_path / "run"
    settings = {"regions": "none", "layers": ["images"], "removed_images": "test"}
    prep.build_compositions("compcoco", source=world, out=out, **settings, **where)
    alone = primtrain.zero_shot(out, model=clip, out=run).metrics
    assert list(alone) == ["val_retrieval", "test_retrieval"]

    dataset = prep.add_layer(out, "negatives", **where)
    metrics = primtrain.zero_shot(out, model=clip, out=run, split="test").metrics
    assert metrics["test_retrieval"] == alone["test_retrieval"] and "val" not in metrics
    pairs = {pair["item_id"]: pair for pair in evaluation_pairs(dataset, "test").to_pylist()}
    right = {"seen": [], "novel": []}
    for row in map(json.loads, (run / "predictions.jsonl").read_text().splitlines()):
        pair, score = pairs[row["item_id"]], dict(zip(row["choices"], row["scores"], strict=True))
        right.get(pair["novelty"], []).append(score[pair["text"]] > score[pair["negative"]])
    assert metrics["test"]["items"] == len(pairs)
    for novelty, each in right.items():
        assert metrics[f"test_{novelty}"]["accuracy"] == pytest.approx(fmean(each))

    again = primtrain.score(out, run / "predictions.jsonl", out=tmp_path / "again").metrics
    assert again["test_novel"].items() < metrics["test_novel"].items()
    rows = primtrain.compare([run, tmp_path / "again"], out=tmp_path / "plot.png").rows
    assert {row["difference"] for row in rows[1::2]} == {0}
