from collections import Counter

import pytest

from corpora import pack
from primprep.sources import recognise
from primprep.sources.captions.coco import SAMPLE_CONTRIBUTOR
from primprep.sources.corpus import Answers
from primprep.sources.vqa.clevr.boxes import object_box
from primschema import PrimError

UNTURNED = {"directions": {"right": [1, 0, 0]}}
VAL = "questions/CLEVR_val_questions.json"
SCENES = "scenes/CLEVR_val_scenes.json"


def solid(shape, x=100):
    place = {"pixel_coords": [x, 150, 9.0], "3d_coords": [2, 0, 1]}
    return place | {"size": "large", "color": "red", "material": "metal", "shape": shape}


def scene(number, *objects):
    return UNTURNED | {"image_filename": f"CLEVR_val_{number:06d}.png", "objects": objects}


def questions(*answers, image="CLEVR_val_000000.png"):
    row = {"question_index": 0, "image_filename": image, "question": "What?"}
    return {"questions": [row | {"answer": answer} for answer in answers]}


@pytest.fixture
def clevr(tmp_path, write):
    files = {
        "questions/CLEVR_train_questions.json": questions("2", image="CLEVR_train_000000.png"),
        "questions/CLEVR_test_questions.json": "never read",
        VAL: questions("Red", "red", "blue"),
        SCENES: {"scenes": [scene(0, solid("sphere", x=10)), scene(1, solid("cube"))]},
    }
    return write(tmp_path / "clevr", files)


@pytest.mark.parametrize(
    ("shape", "half_width", "above", "below"),
    [("sphere", 51.75, 51.75, 51.75), ("cube", *[67.275] * 3), ("cylinder", 56.925, 69.26, 78.62)],
)
def test_a_box_follows_the_shape(shape, half_width, above, below):
    expected = (100 - half_width, 150 - above, 100 + half_width, 150 + below)
    assert object_box(solid(shape), UNTURNED) == pytest.approx(expected, abs=0.01)


def test_depth_keeps_the_slip_that_the_constants_were_fitted_with():
    left, _, right, _ = object_box(solid("sphere"), {"directions": {"right": [0.6, 0.8, 0]}})
    assert (right - left) / 2 == pytest.approx(3.45 * (15 + 0.8 * 1.2))


def test_scenes_give_named_boxes_clamped_without_a_repair(clevr, read):
    corpus, tallies, rejects = read(clevr, "vqa")
    val, train = corpus.media
    assert corpus.roles == {"train": "train", "val": "test"}
    assert (train.id, train.folder, train.boxes) == (
        "CLEVR_train_000000",
        clevr / "images/train",
        [],
    )
    (box,) = val.boxes
    assert box.corners == pytest.approx((0, 98.25, 61.75, 201.75))
    assert (box.names, val.size, rejects) == (("large", "red", "metal", "sphere"), (480, 320), {})
    assert (tallies["media"].excluded, tallies["box"].excluded) == (1, 1)


def test_ids_survive_reordering_and_the_arrival_of_closure(clevr, read, write):
    before = read(clevr, "vqa")
    write(clevr, {VAL: questions("blue", "red", "Red")})
    assert read(clevr, "vqa").corpus == before.corpus
    write(clevr, {"closure/or_mat_val.json": questions("red")})
    assert set(before.texts) < set(read(clevr, "vqa").texts)


@pytest.mark.parametrize("place", ["closure", "questions", ".", "../closure"])
def test_closure_is_found_and_shares_the_val_images(clevr, read, write, capsys, place):
    write(clevr / place, {"or_mat_val.json": questions(True, False, 3, 0)})
    corpus = read(clevr, "vqa").corpus
    labels = {text.label for text in corpus.media[0].texts if text.split == "closure"}
    assert labels == {Answers((answer,), "or_mat") for answer in ("yes", "no", "3", "0")}
    assert (len(corpus.media), corpus.media[0].split) == (2, "val")
    assert "Reading CLOSURE" in capsys.readouterr().err


@pytest.mark.parametrize("how", ["named", "beside", "inside", "unpacked beside", "with a folder"])
def test_closures_own_download_is_read(clevr, read, write, tmp_path_factory, how):
    ambiguous = {"questions": [questions(True)["questions"][0] | {"alternative_answer": False}]}
    files = {
        "embed_mat_spa_val.json": ambiguous,
        "or_mat_test.json": questions(2),
        "or_mat_baseline.json": "never read",
    }
    folder = {"named": tmp_path_factory.mktemp("far"), "inside": clevr}.get(how, clevr.parent)
    unpacked = write(folder / "v1" if how == "with a folder" else folder, files)
    if how != "unpacked beside":
        name = "Closure (1).zip" if how == "inside" else "closure.zip"
        pack(folder / name, folder, [unpacked / name for name in files])
    write(clevr.parent, {"captions_val.json": "another corpus's"})
    reading = read(clevr, "vqa", closure=folder / "closure.zip" if how == "named" else None)
    assert {
        text.split: (text.label, text.extra) for text in reading.texts if text.label.family
    } == {
        "closure": (Answers(("yes",), "embed_mat_spa"), {"alternative_answer": "no"}),
        "closure_test": (Answers(("2",), "or_mat"), None),
    }


def test_cogents_conditions_stay_apart(tmp_path, read, write):
    root = tmp_path / "CLEVR_CoGenT_v1.0"
    for part in ("trainA", "valA", "valB", "testB"):
        image = f"CLEVR_{part}_000000.png"
        scenes = {"scenes": [scene(0, solid("cube")) | {"image_filename": image}]}
        write(root / "questions", {f"CLEVR_{part}_questions.json": questions(1, image=image)})
        write(root / "scenes", {f"CLEVR_{part}_scenes.json": scenes})
    write(tmp_path, {"closure/or_mat_val.json": questions("red")})  # It asks about other images.
    corpus = read(tmp_path, "vqa").corpus
    assert corpus.roles == {"trainA": "train", "valA": "test_a", "valB": "test_b"}
    assert {image.split: (image.folder, len(image.boxes)) for image in corpus.media} == {
        part: (root / "images" / part, 1) for part in corpus.roles
    }


def test_closures_test_files_stay_apart_and_need_answers(clevr, read, write, tmp_path):
    files = {"a_val.json": questions(1), "a_test.json": questions(2), "b_test.json": questions()}
    reading = read(clevr, "vqa", closure=write(tmp_path / "elsewhere", files))
    splits = {text.split: text.label.answers for text in reading.texts if text.label.family}
    assert splits == {"closure": ("1",), "closure_test": ("2",)}
    with pytest.raises(PrimError, match="closure="):
        read(clevr, "vqa", closure=tmp_path)


def test_the_sample_is_named_and_takes_no_real_closure_from_next_door(clevr, read, write):
    write(clevr, {VAL: questions("red") | {"info": {"contributor": SAMPLE_CONTRIBUTOR}}})
    write(clevr.parent, {"closure/or_mat_val.json": questions("red")})
    assert recognise(clevr.parent, "vqa") == ("clevr", clevr)
    corpus = read(clevr.parent, "vqa").corpus
    assert (corpus.name, list(corpus.roles)) == ("sample", ["train", "val"])


def test_bad_questions_and_objects_are_recorded(clevr, read, write):
    objects = solid("cone"), solid("cube", x="200"), solid("cube", x=float("inf"))
    write(clevr, {VAL: questions("red", None), SCENES: {"scenes": [scene(0, *objects), scene(0)]}})
    corpus, _, rejects = read(clevr, "vqa")
    assert [box.id for box in corpus.media[0].boxes] == ["1"]
    assert list(rejects) == [
        "CLEVR_val_000000/0",
        "CLEVR_val_000000/2",
        "CLEVR_val_questions.json question 2",
        "CLEVR_val_scenes.json scene 2",
    ]


def test_real_questions_are_all_read(shared, read):
    reading = read(shared / "data/clevr-mini", "vqa")
    counts = Counter(text.split for text in reading.texts)
    assert (counts, reading.rejects) == ({"train": 85, "val": 330, "closure": 1239}, {})
    assert all(
        image.boxes and (image.folder / image.file).is_file() for image in reading.corpus.media
    )
