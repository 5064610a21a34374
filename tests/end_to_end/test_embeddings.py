"""CLIP as a scorer, as a feature model, and as the maker of imported features."""

import json
import shutil
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from primprep import precision
from primprep.engine import cluster
from primprep.vision import find_region_extractor
from primprep.writing.phrases import likeliest_pairs
from primschema import Dataset
from tiny_clip import TINY_CLIP_WIDTH, write_tiny_clip
from tiny_models import TINY_VIT_WIDTH, write_tiny_vit


def by_id(column, folder="out"):
    dataset = Dataset(folder)
    items = (item for split in dataset.manifest.splits for item in dataset.items(split).to_pylist())
    return {item["item_id"]: item[column] for item in items}


def features(folder="out"):
    dataset = Dataset(folder)
    items = (item for split in dataset.manifest.splits for item in dataset.items(split).to_pylist())
    return {item["media_id"]: dataset.features(item) for item in items}


def stages_run(result):
    return [stage["stage"] for stage in result["stages"] if stage["computed_partitions"]]


def assert_same_similarity(found, expected, tolerance):
    assert found
    for item, values in found.items():
        assert values == pytest.approx(expected[item], abs=tolerance)


def test_an_item_scores_the_same_without_the_other_images(effects, sample, clip):
    flags = ("--scorer", clip, "--regions", "none", "--precision", "bf16", "--skip-missing")
    effects("vqa", *flags)
    expected = by_id("visual_similarity")
    source = shutil.copytree(sample / "clevr", Path("fewer"))
    for image in sorted(source.glob("images/*/*"))[::2]:
        image.unlink()
    effects("vqa", *flags, "--source", source, "--cache", "other-cache")
    assert len(by_id("text")) < len(expected)
    assert_same_similarity(by_id("visual_similarity"), expected, 0)


@pytest.mark.parametrize(
    ("task", "scorer", "stored"),
    [("vqa", "labels", False), ("tvg", "moment", False), ("tvg", "random", True)],
)
def test_only_scores_that_used_no_label_are_stored(effects, clip, task, scorer, stored):
    effects(task, "--scorer", scorer, "--regions", clip, "--visual-effects", "all")
    assert {values is not None for values in by_id("visual_similarity").values()} == {stored}
    assert Dataset("out").manifest.feature_dim == TINY_CLIP_WIDTH


def test_a_model_that_scores_and_gives_features_embeds_each_crop_once(effects, clip):
    result = effects("vqa", "--scorer", clip, "--regions", clip)
    assert stages_run(result).count("crop-embeddings") == 1
    assert "regions" not in stages_run(result)
    rows = np.float32(np.vstack(list(features().values())))
    assert np.linalg.norm(rows, axis=1) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("task", ["vqa", "tvg"])
def test_imported_embeddings_score_as_the_pixels_did(effects, sample, clip, task):
    effects(task, "--scorer", clip, "--regions", clip)
    expected = by_id("visual_similarity")
    np.savez("rows.npz", **{key: 7 * rows for key, rows in features().items()})  # Any length does.
    pixels = shutil.ignore_patterns("*.png", "*.mp4")
    source = shutil.copytree(sample, Path("annotations"), ignore=pixels)

    result = effects(task, "--source", source, "--features", "rows.npz", "--features-model", clip)
    assert_same_similarity(by_id("visual_similarity"), expected, 0.02 if task == "vqa" else 1e-3)
    assert not any("--features" in warning for warning in result["warnings"])
    manifest = Dataset("out").manifest
    assert manifest.settings["features_model"] == manifest.settings["scorer"] == "clip:local-dir"
    assert manifest.models["features"].weights_sha256 == manifest.models["scorer"].weights_sha256


def test_a_dropped_box_takes_its_similarity_with_it(effects, sample, clip):
    boxes = np.float32([[1, 1, 9, 9], [0, 0, 0, 0], [20, 20, 30, 30], [40, 40, 60, 50]])
    rows = np.random.default_rng(0).normal(size=(4, TINY_CLIP_WIDTH))
    similarities = []
    for name, kept in (("padded", [0, 1, 2, 3]), ("plain", [0, 2, 3])):
        Path(name).mkdir()
        for image in sample.glob("clevr/images/*/*"):
            np.savez(f"{name}/{image.stem}.npz", features=rows[kept], boxes=boxes[kept])
        effects("vqa", "--features", name, "--features-model", clip)
        similarities.append(by_id("visual_similarity"))
    assert similarities[0] == similarities[1]


def test_rows_of_another_model_are_refused_or_warned_of(effects, primprep, sample, clip):
    effects("tvg", "--scorer", write_tiny_clip(Path("other"), seed=1))
    np.savez("other.npz", **features())
    np.savez("narrow.npz", **{key: rows[:, :5] for key, rows in features().items()})

    result = effects("tvg", "--features", "other.npz", "--features-model", clip)
    assert any("does not look like the image embeddings" in each for each in result["warnings"])
    narrow = ("--features", "narrow.npz", "--features-model", clip)
    for dry_run in ([], ["--dry-run"]):
        assert "rows of width 5, but" in effects("tvg", *narrow, *dry_run, fails=True)


def test_a_scorer_other_than_the_features_model_still_needs_the_videos(effects, sample, clip):
    effects("tvg", "--scorer", clip)
    np.savez("rows.npz", **features())
    flags = ("--features", "rows.npz", "--features-model", clip)
    result = effects("tvg", *flags, "--scorer", write_tiny_clip(Path("other"), seed=1))
    assert "frame-embeddings" in stages_run(result)


def test_compositions_get_the_whole_image_and_each_crop_or_the_first_alone(build, clip):
    build("--regions", clip, "--out", "crops")
    counts = build("--regions", clip, "--boxes", "none", "--out", "whole")["counts"]
    assert counts["box"]["kept"] == 0 < counts["box"]["excluded_by_reason"]["whole images only"]
    crops, whole = features("crops"), features("whole")
    for image, rows in whole.items():
        assert len(rows) == 1 < len(crops[image])
        np.testing.assert_allclose(rows[0], crops[image][0], atol=1e-3)


def test_a_clip_build_stores_a_phrase_for_each_pair_of_training_words(build, clip):
    build("--regions", clip, "--boxes", "none", "--out", "out")
    dataset = Dataset("out")
    train, stored = dataset.items("train").to_pylist(), dataset.table("phrases.parquet")
    roles = ("modifier", "noun")
    words = [sorted({i["words"][i[f"{role}_index"]].lower() for i in train}) for role in roles]
    pairs = list(zip(*(stored[role].to_pylist() for role in roles), strict=True))
    assert pairs == list(product(*words))

    expected = find_region_extractor(clip).load("cpu").embed_texts(list(map(" ".join, pairs)))
    np.testing.assert_allclose(np.stack(stored["embedding"].to_numpy()), expected, atol=2e-3)
    images = np.float32(list({i["media_id"]: dataset.features(i)[0] for i in train}.values()))
    np.testing.assert_allclose(stored["mean_cosine"], (images @ expected.T).mean(0), atol=2e-3)


def test_too_many_phrases_are_cut_to_those_of_the_commonest_words():
    modifiers, nouns = Counter(red=5, big=3, odd=1), Counter(cat=4, bus=2)
    assert likeliest_pairs(modifiers, nouns, 3) == [("big", "cat"), ("red", "bus"), ("red", "cat")]


def test_questions_on_whole_images_keep_their_cosine(effects, clip):
    effects("vqa", "--scorer", clip, "--regions", clip, "--boxes", "none")
    assert {len(rows) for rows in features().values()} == {1}
    assert len({value for (value,) in by_id("visual_similarity").values()}) > 10


def test_a_composition_build_checks_and_records_the_features_model(build, primprep, world, clip):
    files = list(world.glob("coco/*/*.jpg"))
    encoder = find_region_extractor(clip).load("cpu")
    rows = encoder.embed_pictures(map(Image.open, files))[:, None]
    for sign, warned in ((1, False), (-1, True)):
        np.savez("rows.npz", **{f.name: sign * row for f, row in zip(files, rows, strict=True)})
        result = build("--regions", "none", "--features", "rows.npz", "--features-model", clip)
        assert any("--features" in warning for warning in result["warnings"]) == warned
    assert Dataset("shards/compcoco").manifest.models["features"].name == "clip:local-dir"
    audit = json.dumps(primprep("audit", "shards/compcoco"))
    assert "it is not verified that" in audit
    assert "very likely hold the held-out pairs" in audit


def test_a_vit_on_stretched_images(build, world, tmp_path):
    source = shutil.copytree(world / "coco", tmp_path / "stretched")
    for file in source.glob("*/*.jpg"):
        width, height = (image := Image.open(file)).size
        image.resize((width // 2, height // 4)).save(file)
    flags = ("--regions", write_tiny_vit(tmp_path / "vit"))
    assert "--stretched-images" in build(*flags, "--source", source, fails=True)

    build(*flags, "--source", source, "--stretched-images", "--out", "stretched-out")
    build(*flags, "--out", "plain-out")
    stretched, plain = Dataset("stretched-out"), Dataset("plain-out")
    assert stretched.manifest.feature_dim == TINY_VIT_WIDTH
    items = (dataset.items("test").to_pylist() for dataset in (stretched, plain))
    for item, original in zip(*items, strict=True):
        scale = [item[side] / original[side] for side in ("width", "height")] * 2
        assert scale[0] > 1.9 * scale[1]
        np.testing.assert_allclose(stretched.boxes(item), plain.boxes(original) * scale, atol=1e-3)


def test_stretched_images_are_shown_though_the_build_opened_none(build, primprep, world, tmp_path):
    source = shutil.copytree(world / "coco", tmp_path / "stretched")
    for file in source.glob("*/*.jpg"):
        Image.open(file).resize((32, 16)).save(file)
    build("--regions", "none", "--source", source, "--stretched-images", "--out", "out")

    page = Path(primprep("report", "out", "--images", source)["out"])
    assert "data:image/jpeg" in page.read_text(encoding="utf-8")
    assert "data:image/jpeg" in Dataset("out").show(source=source)._repr_html_()


@pytest.mark.parametrize(("flag", "expected"), [("avx512_bf16", "bf16"), ("avx2", "fp32")])
def test_auto_is_bf16_for_a_checked_model_on_a_cpu_that_has_it(
    effects, clip, regions, monkeypatch, flag, expected
):
    Path("cpuinfo").write_text(f"flags : sse {flag}\n")
    monkeypatch.setattr(cluster, "_CPU_INFO", Path("cpuinfo").resolve())
    digest = find_region_extractor(clip).record.weights_sha256
    monkeypatch.setattr(precision, "_CHECKED_IN_BF16", {digest})
    flags = ("--scorer", clip, "--regions", regions, "--device", "cpu")
    effects("vqa", *flags, "--profile", "paper", "--tagger", "builtin")
    assert Dataset("out").manifest.models["scorer"].precision == "fp32"
    effects("vqa", *flags)
    models = json.loads(Path("out/manifest.json").read_text())["models"]
    assert (models["scorer"]["precision"], models["regions"]["precision"]) == (expected, "fp32")


def test_models_fetch_finds_named_models_or_a_builds(primprep, clip, regions):
    def fetched(*arguments):
        return [model["name"] for model in primprep("models", "fetch", *arguments)["models"]]

    assert fetched(clip) == ["clip:local-dir"]
    of_a_build = fetched("--regions", regions, "--scorer", clip)
    assert of_a_build == ["builtin", "timm:resnet18.tiny", "clip:local-dir"]
    Path("build.toml").write_text(f'task = "vqa"\nregions = "{regions}"\nscorer = "{clip}"')
    assert fetched("--config", "build.toml") == of_a_build
    assert "Did you mean stanza?" in primprep("models", "fetch", "stansa", fails=True)
    assert "not both" in primprep("models", "fetch", clip, "--scorer", clip, fails=True)
