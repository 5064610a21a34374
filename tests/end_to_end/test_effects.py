import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from corpora import write_jsonl
from primprep.scoring import find_scorer
from primprep.scoring.effects.calibration import REFERENCE_WORDS
from primprep.vision.inference.cropping import crop_box
from primprep.vision.video import decode_frames
from primschema import Dataset, MaskRates, draw_masks
from tiny_tcl import write_tiny_tcl


def items(split="train"):
    return Dataset("out").items(split).to_pylist()


def rows_computed(result):
    return {s["stage"]: s["rows"] for s in result["stages"] if s["computed_partitions"]}


def scaled(scores):
    return (np.array(scores) - min(scores)) / (max(scores) - min(scores))


def plain_clip(spec):
    """open_clip as its README uses it, on one picture and one text at a time."""
    import open_clip
    import torch

    name = spec.removeprefix("clip:")
    model, _, preprocess = open_clip.create_model_and_transforms(name)
    tokenizer = open_clip.get_tokenizer(name)
    model.eval()

    @torch.no_grad()
    def cosine(picture, text):
        image = model.encode_image(preprocess(picture)[None], normalize=True)
        return float(image @ model.encode_text(tokenizer([text]), normalize=True).T)

    return cosine


def frames_of(sample, item):
    middles = (np.array(item["clip_starts"]) + item["clip_ends"]) / 2
    return list(decode_frames(sample / f"charades/videos/{item['media_id']}.mp4", middles.tolist()))


def outside(item):
    return [clip for clip in range(item["row_count"]) if clip not in item["moment_clips"]]


def test_region_effects_equal_one_pair_at_a_time(effects, sample, clip, regions):
    result = effects("vqa", "--scorer", clip, "--regions", regions, "--region-similarity", "cosine")
    assert list(result["splits"]) == ["train", "val", "test", "closure"]
    asked = [item for split in result["splits"] for item in items(split)]
    computed = rows_computed(result)
    assert computed["crop-embeddings"] == len({item["media_id"] for item in asked}) < len(asked)
    assert computed["text-embeddings"] == len({k for item in asked for k in item["key_words"]})

    cosine, dataset = plain_clip(clip), Dataset("out")
    for item in items()[::9]:
        image = Image.open(next(sample.glob(f"clevr/images/*/{item['media_id']}.*"))).convert("RGB")
        crops = [crop_box(image, box) for box in dataset.boxes(item)]
        scores = [max(cosine(crop, word) for word in item["key_words"]) for crop in crops]
        assert item["visual_effects"] == pytest.approx(scaled(scores), abs=2e-3)
        assert item["visual_similarity"] == pytest.approx(scores, abs=1e-5)
        assert len(dataset.features(item)) == len(crops)
    assert all(len(item["visual_similarity"]) == item["row_count"] for item in asked)
    assert {item["visual_effects"] for item in items("val") + items("closure")} == {None}
    assert all(item["family"] for item in items("closure"))


def test_calibration_is_the_default_and_embeds_no_crop_again(effects, sample, clip):
    flags = ("--scorer", clip, "--regions", "none")
    effects("vqa", *flags, "--profile", "paper", "--tagger", "builtin")
    assert Dataset("out").manifest.settings["region_similarity"] == "cosine"
    assert rows_computed(effects("vqa", *flags)).keys() == {"reference-words"}

    cosine, item = plain_clip(clip), items()[0]
    image = Image.open(next(sample.glob(f"clevr/images/*/{item['media_id']}.*"))).convert("RGB")
    stand_out = []
    for box in Dataset("out").boxes(item):
        usual = [cosine(crop_box(image, box), word) for word in REFERENCE_WORDS]
        own = [cosine(crop_box(image, box), word) for word in item["key_words"]]
        stand_out.append((own - np.mean(usual)) / np.std(usual))
    scores = np.log(np.exp(stand_out - np.mean(stand_out, axis=0)).mean(axis=1))
    assert item["visual_similarity"] == pytest.approx(scores, abs=1e-4)
    assert item["visual_effects"] == pytest.approx(scaled(scores), abs=2e-3)


def test_rates_alpha_and_seed_rerun_no_model_and_stored_masks_are_the_trainers(effects, clip):
    flags = ("--scorer", clip, "--mask-epochs", "3")
    effects("tvg", *flags)
    changed = ("--alpha", "0.9", "--visual-high", "0.3", "--strict", "--seed", "4")
    assert rows_computed(effects("tvg", *flags, *changed)) == {}

    settings, rows = Dataset("out").manifest.settings, items()
    assert {round(effect, 3) for row in rows for effect in row["word_effects"]} <= {0, 0.6, 0.9}
    ids, words, visual, moments = (
        [row[column] for row in rows]
        for column in ("item_id", "word_effects", "visual_effects", "moment_clips")
    )
    rates = MaskRates(**settings["mask_rates"])
    assert rates == MaskRates(visual_high=0.3, strict=True)
    masks = draw_masks(ids, words, visual, moment_clips=moments, seed=4, epoch=2, rates=rates)
    for index, row in enumerate(rows):
        assert row["visual_low"] == np.flatnonzero(masks.visual.low[index]).tolist()
        assert row["masks"][2] == {"u": masks.u[index]} | {
            f"{sample}_{name}": np.flatnonzero(getattr(modality, sample)[index]).tolist()
            for sample in ("equivariant", "invariant")
            for name, modality in (("words", masks.words), ("visual", masks.visual))
        }


def test_frame_effects_equal_one_pair_at_a_time(effects, sample, clip):
    result = effects("tvg", "--scorer", clip)
    assert "frame-features" not in rows_computed(result)
    cosine = plain_clip(clip)
    for item in items()[::9]:
        frames, effects_ = frames_of(sample, item), np.array(item["visual_effects"])
        scores = [cosine(frames[index], item["text"]) for index in outside(item)]
        assert effects_[outside(item)] == pytest.approx(scaled(scores), abs=2e-3)
        assert (effects_[item["moment_clips"]] == 1).all()
        assert Dataset("out").features(item).shape[0] == len(frames)
    tested = items("novel_word")[0]
    scores = [cosine(frame, tested["text"]) for frame in frames_of(sample, tested)]
    assert tested["visual_similarity"] == pytest.approx(scores, abs=1e-5)
    assert tested["visual_effects"] is None


def test_tcl_scores_each_query_against_its_own_video(effects, sample, regions, tmp_path):
    spec = write_tiny_tcl(tmp_path / "tcl")
    effects("tvg", "--scorer", spec, "--regions", regions, "--clip-seconds", "2")
    scorer = find_scorer(spec, "fp32").pair_scorer.load("cpu")
    for item in items()[::7]:
        frames = frames_of(sample, item)
        scores = [scorer([frames[index]], [item["text"]])[0, 0] for index in outside(item)]
        stored = np.array(item["visual_effects"])[outside(item)]
        assert stored == pytest.approx(scaled(scores), abs=5e-3)


USER_SCORER = """
def width(pictures, texts):
    return [[picture.width] * len(texts) for picture in pictures]

def wrong_shape(pictures, texts):
    return [1.0]
"""


def test_a_users_scorer(effects, monkeypatch):
    Path("my_scorers.py").write_text(USER_SCORER)
    monkeypatch.syspath_prepend(".")
    effects("vqa", "--scorer", "my_scorers:width", "--regions", "none")
    for item in items():
        boxes = Dataset("out").boxes(item)
        widths = np.ceil(boxes[:, 2]) - np.floor(boxes[:, 0])
        assert np.argmax(item["visual_effects"]) == np.argmax(widths)
    flags = ("--regions", "none", "--scorer")
    assert "shape (1,)" in effects("vqa", *flags, "my_scorers:wrong_shape", fails=True)
    assert "cannot be imported" in effects("vqa", *flags, "my_scorers:absent", fails=True)


def test_a_scorer_that_a_package_passes_on_is_cached_by_its_own_file(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_package").mkdir()
    (tmp_path / "my_package/__init__.py").write_text("from .inner import width")
    records = []
    for source in (USER_SCORER, USER_SCORER.replace("picture.width", "picture.height")):
        (tmp_path / "my_package/inner.py").write_text(source)
        records.append(find_scorer("my_package:width", "fp32").backend.record)
    assert records[0] != records[1]


def test_imported_rows_stay_with_their_boxes(effects, sample):
    Path("features").mkdir()
    boxes = np.float32([[1, 1, 9, 9], [0, 0, 0, 0], [20, 20, 30, 30], [40, 40, 600, 50]])
    for number, image in enumerate(sorted(sample.glob("clevr/images/*/*"))):
        features = np.float32([[row, number] for row in range(4)])
        np.savez(f"features/{image.stem}.npz", features=features, boxes=boxes)
    result = effects("vqa", "--features", "features", "--scorer", "random")
    dataset = Dataset("out")
    for item in items():
        assert dataset.features(item)[:, 0].tolist() == [0, 2, 3]
        assert dataset.boxes(item)[:, 2].tolist() == [9, 30, 480]
    assert result["counts"]["box"]["excluded_by_reason"].keys() == {"padding", "replaced"}
    assert dataset.manifest.settings["features"]["sha256"]


def test_every_true_moment_has_the_greatest_effect(effects):
    query = {"query": "A dog runs.", "duration": 10, "relevant_windows": [[8, 11], [0, 2]]}
    names = [f"-{number}_60.0_210.0" for number in range(6)]
    source = write_jsonl(Path("q.jsonl"), [query | {"vid": name} for name in names])
    Path("clips").mkdir()
    for name in names:
        np.savez(
            f"clips/{name}.npz", features=np.float32([[1, 0], [1, 1], [1, 0], [1, -1], [0, 1]])
        )
    effects("tvg", "--source", source, "--features", "clips")
    item = items()[0]
    assert (item["start"], item["end"], item["true_moments"]) == (8, 10, [[8, 10], [0, 2]])
    assert item["moment_clips"] == [0, 4]
    assert item["visual_effects"] == pytest.approx([1, 1, 0.5**0.5, 0, 1])
    assert "8.0 to 10.0 s, 0.0 to 2.0 s of 10.0 s" in Dataset("out").show()._repr_html_()


def test_imported_clips_need_no_videos_and_faults_are_recorded(effects):
    def query(video, start, end):
        return {
            "video_id": video,
            "query": "A dog runs.",
            "start": start,
            "end": end,
            "duration": 8,
        }

    queries = [query(f"v{number}", 2, 4) for number in range(8)]
    source = write_jsonl(Path("q.jsonl"), [*queries, query("v0", 6, 9), query("v1", 5, 5)])
    clips = np.float32([[1, 0], [0, 1], [1, 1], [0, 3]])
    features = {f"v{number}": clips for number in range(6)} | {"v6": clips * np.nan}
    # Taken for clips, this padding would move the moment that ends at 8 s.
    np.savez("clips.npz", **features | {"v0": np.pad(clips, [(0, 4), (0, 0)])})
    flags = ("--source", source, "--features", "clips.npz", "--visual-effects", "all")

    assert "lacks 1 of the source's 8" in effects("tvg", *flags, fails=True)
    counts = effects("tvg", *flags, "--skip-missing")["counts"]
    assert [counts["media"][key] for key in ("kept", "excluded", "dropped")] == [6, 1, 1]
    assert [counts["text"][key] for key in ("kept", "repaired", "dropped")] == [7, 1, 2]
    by_end = {item["end"]: item for s in ("train", "val", "test") for item in items(s)}
    assert by_end[4]["visual_effects"] == pytest.approx([0, 1, 0.5**0.5, 1])
    assert (by_end[8]["moment_clips"], by_end[8]["clip_starts"]) == ([3], [0, 2, 4, 6])

    np.savez("clips.npz", **features | {"v1": np.ones((4, 3))})
    assert "differ in width" in effects("tvg", *flags, "--skip-missing", fails=True)
    np.savez("clips.npz", other=clips)
    assert "Nothing in --features" in effects("tvg", *flags, "--skip-missing", fails=True)


def test_broken_and_recut_videos_are_dropped(effects, sample, regions):
    source = shutil.copytree(sample / "charades", Path("charades"))
    annotations = json.loads((source / "train.json").read_text())
    broken, recut, *_ = annotations
    (source / f"videos/{broken}.mp4").write_text("not a video")
    annotations[recut]["duration"] *= 2
    (source / "train.json").write_text(json.dumps(annotations))
    effects(
        "tvg", "--source", source, "--scorer", "moment", "--regions", regions, "--clip-seconds", "4"
    )
    rejects = Dataset("out").rejects().to_pylist()
    assert {row["record_id"] for row in rejects if row["kind"] == "media"} == {broken, recut}


def test_questions_without_boxes_or_key_words(effects):
    for number in range(4):
        Image.new("RGB", (30, 60)).save(f"{number}.png")
    records = [{"image": f"{n}.png", "question": "Why?", "answer": "no"} for n in range(4)]
    flags = ("--source", write_jsonl(Path("q.jsonl"), records), "--regions", "none")
    assert "--boxes grid" in effects("vqa", *flags, "--scorer", "random", fails=True)
    boxed = [record | {"split": "train", "boxes": [[1, 1, 9, 9]]} for record in records[:3]]
    partly = write_jsonl(Path("partly.jsonl"), [*boxed, records[3] | {"split": "test"}])
    message = effects("vqa", *flags, "--source", partly, "--scorer", "random", fails=True)
    assert "no boxes in test" in message
    flags += ("--boxes", "grid")
    assert "boxes with names" in effects("vqa", *flags, "--scorer", "labels", fails=True)
    effects("vqa", *flags, "--scorer", "random")
    assert items()[0]["visual_effects"] == [0.5] * 9
    assert Dataset("out").boxes(items()[0])[-1].tolist() == [20, 40, 30, 60]


@pytest.mark.parametrize(
    ("task", "flags", "message"),
    [
        ("vqa", ["--scorer", "moment"], "choose clip, tcl, labels"),
        ("vqa", ["--beta", "0.2", "--gamma", "0.3"], "--beta at least --gamma"),
        ("vqa", ["--features", "x.h5", "--regions", "timm"], "takes the place of"),
        ("vqa", ["--scorer", "random", "--tagger", "nltk:absent"], "--tagger builtin"),
        ("tvg", ["--features", "x.h5", "--clip-seconds", "2"], "is for decoding videos"),
        ("vqa", ["--features-model", "clip"], "says what made --features"),
        ("tvg", ["--features", "x.h5", "--features-model", "i3d"], "written clip or clip:SPEC"),
        ("tvg", ["--region-similarity", "calibrated"], "is for --task vqa with a CLIP"),
        ("vqa", ["--scorer", "clp"], "Did you mean clip?"),
        ("vqa", ["--max-detections", "9"], "is for --boxes detections"),
        ("tvg", ["--region-weights", "x.pkl"], "needs --regions"),
        ("tvg", ["--profile", "paper", "--tagger", "builtin"], "tcl"),
    ],
)
def test_a_mistake_gets_one_message(effects, task, flags, message):
    assert message in effects(task, *flags, fails=True)
    assert not Path("out").exists()
