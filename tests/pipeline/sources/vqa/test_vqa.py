import json

import pytest

from corpora import pack, write_jsonl
from primprep.sources.corpus import Answers, Box, Text
from primschema import PrimError

QUESTIONS = "v2_OpenEnded_mscoco_val2014_questions.json"
ANSWERS = "v2_mscoco_val2014_annotations.json"


def answered(question_id, *answers):
    return {"question_id": question_id, "answers": [{"answer": answer} for answer in answers]}


@pytest.fixture
def vqav2(tmp_path, write):
    asked = [{"image_id": 42, "question_id": n, "question": f"Q{n}?"} for n in (1, 2)]
    instances = {
        "images": [{"id": n, "width": 64, "height": 48} for n in (42, 43)],
        "categories": [{"id": 5, "name": "bus"}],
        "annotations": [
            {"id": n, "image_id": n, "category_id": 5, "bbox": [1, 2, 3, 4]} for n in (42, 43)
        ],
    }
    files = {
        QUESTIONS: {"questions": asked},
        ANSWERS: {"annotations": [answered("2", "2"), answered(1, *["Red"] * 9, "pink")]},
        "annotations/instances_val2014.json": instances,
    }
    return write(tmp_path, files)


def test_vqav2_joins_answers_by_id_and_boxes_by_image(vqav2, read):
    corpus, tallies, _ = read(vqav2, "vqa")
    (image,) = corpus.media
    assert (image.id, image.file, image.size) == ("42", "COCO_val2014_000000000042.jpg", (64, 48))
    assert image.texts == [
        Text("1", "Q1?", Answers((*["red"] * 9, "pink")), "val"),
        Text("2", "Q2?", Answers(("2",)), "val"),
    ]
    assert image.boxes == [Box("42", (1, 2, 4, 6), ("bus",))]
    assert (corpus.roles, tallies["box"].excluded) == ({"val": "test"}, 1)


def test_vqav2_reads_the_same_from_its_downloads(vqav2, read):
    expected = read(vqav2, "vqa")
    pack(vqav2 / "v2_Questions_Val_mscoco.zip", vqav2, [vqav2 / QUESTIONS])
    pack(vqav2 / "v2_Annotations_Val_mscoco.zip", vqav2, [vqav2 / ANSWERS])
    assert read(vqav2, "vqa") == expected


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([], "no answers"),
        ([answered(2, "a"), answered(2, "b")], "twice"),
        ([answered(2, "a") | {"image_id": 43}], "another image"),
    ],
)
def test_vqav2_never_guesses_an_answer(vqav2, read, write, rows, reason):
    reading = read(write(vqav2, {ANSWERS: {"annotations": [answered(1, "a"), *rows]}}), "vqa")
    assert [text.id for text in reading.texts] == ["1"]
    assert reason in reading.rejects[f"{QUESTIONS} question 2"]


def test_vqav2_without_its_answers_names_the_file(vqav2, read):
    (vqav2 / ANSWERS).unlink()
    with pytest.raises(PrimError, match=ANSWERS):
        read(vqav2, "vqa")


@pytest.mark.parametrize("images", ["coco", "coco/images", "coco/images/val2014"])
def test_cocos_boxes_are_found_from_its_images(vqav2, read, tmp_path_factory, images):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "coco/images/val2014").mkdir(parents=True)
    options = {"images": elsewhere / images, "boxes": "required"}
    moved = (vqav2 / "annotations").rename(elsewhere / "aside")
    with pytest.raises(PrimError, match=r"instances_val2014\.json"):
        read(vqav2, "vqa", **options)
    moved.rename(elsewhere / "coco/annotations")
    assert len(read(vqav2, "vqa", **options).corpus.media[0].boxes) == 1


@pytest.mark.parametrize(("about", "name"), [("the VQA", "vqav1"), ("the OK-VQA", "ok-vqa")])
def test_vqa_v1_and_ok_vqa_have_the_names_without_v2(vqav2, read, write, about, name):
    expected = read(vqav2, "vqa").corpus.media
    questions = json.loads((vqav2 / QUESTIONS).read_text()) | {"info": {"description": about}}
    write(vqav2, {QUESTIONS: questions})
    for file in (QUESTIONS, ANSWERS):
        pack(vqav2 / f"{file[3:]}.zip", vqav2, [(vqav2 / file).rename(vqav2 / file[3:])])
    corpus = read(vqav2, "vqa").corpus
    assert (corpus.name, corpus.media, corpus.shares_images) == (name, expected, False)


@pytest.mark.parametrize("version", [1, 2])
def test_vqa_cp_has_bare_lists_and_shares_images(vqav2, read, write, version):
    (vqav2 / QUESTIONS).unlink()
    for split, number in {"train": 1, "test": 2}.items():
        ids = {"question_id": number, "image_id": 42, "coco_split": "val2014"}
        files = {"questions": ids | {"question": "Q?"}, "annotations": ids | answered(number, "a")}
        write(vqav2, {f"vqacp_v{version}_{split}_{name}.json": [files[name]] for name in files})
    corpus = read(vqav2, "vqa", boxes="required").corpus
    (image,) = corpus.media
    assert (corpus.name, corpus.shares_images) == (f"vqa-cp-v{version}", True)
    assert (image.file, len(image.boxes)) == ("COCO_val2014_000000000042.jpg", 1)
    assert [(text.id, text.split) for text in image.texts] == [("1", "train"), ("2", "test")]


def test_both_of_vqav2s_files_give_extra_keys(vqav2, read, write):
    write(vqav2, {ANSWERS: {"annotations": [answered(1, "a") | {"answer_type": "other"}]}})
    row = {"image_id": 42, "question_id": 1, "question": "Q?", "hard": True}
    (text,) = read(write(vqav2, {QUESTIONS: {"questions": [row]}}), "vqa", all_keys=True).texts
    assert text.extra == {"hard": True, "answer_type": "other"}


def gqa(question_id, image):
    return {question_id: {"imageId": image, "question": "What?", "answer": "Cup"}}


def test_gqa_prefers_balanced_questions_and_names_its_boxes(tmp_path, read, write):
    cup = {"name": "cup", "attributes": ["red"], "x": 1, "y": 2, "w": 3, "h": 4}
    files = {
        "questions/val_balanced_questions.json": gqa("01", "n7"),
        "questions/val_all_questions.json": "never read",
        "sceneGraphs/val_sceneGraphs.json": {
            "n7": {"width": 9, "height": 8, "objects": {"5": cup}}
        },
    }
    corpus = read(write(tmp_path, files), "vqa").corpus
    (image,) = corpus.media
    assert (image.file, image.size, corpus.roles) == ("n7.jpg", (9, 8), {"val": "test"})
    assert image.texts == [Text("01", "What?", Answers(("cup",)), "val")]
    assert image.boxes == [Box("5", (1, 2, 4, 6), ("cup", "red"))]

    write(tmp_path, {"testdev_balanced_questions.json": gqa("02", "n8")})
    assert read(tmp_path, "vqa").corpus.roles == {"val": "val", "testdev": "test"}
    corpus = read(tmp_path, "vqa", boxes="required").corpus
    assert (corpus.roles, "testdev" in corpus.credit) == ({"val": "test"}, True)


def test_gqas_bulky_keys_are_kept_whole_and_only_by_name(tmp_path, read, write):
    row = gqa("1", "7")["1"] | {"semantic": [], "types": {"semantic": "rel"}, "isBalanced": True}
    write(tmp_path, {"val_balanced_questions.json": {"1": row}})
    (text,) = read(tmp_path, "vqa", all_keys=True, keep_keys=["types"]).texts
    assert text.extra == {"types": {"semantic": "rel"}, "isBalanced": True}


def test_gqa_says_when_it_reads_all_questions(tmp_path, read, write):
    parts = {f"train_all_questions/train_all_questions_{n}.json": gqa(n, "7") for n in "01"}
    reading = read(write(tmp_path, parts), "vqa")
    assert [text.id for text in reading.texts] == ["0", "1"]
    assert "not only the balanced" in reading.corpus.credit


def test_a_question_given_twice_is_not_lost_to_json(tmp_path, read, write):
    write(tmp_path, {"val_balanced_questions.json": '{"1": {}, "1": {}}'})
    with pytest.raises(PrimError, match="'1' is given twice"):
        read(tmp_path, "vqa")


LINES = [
    {"image": "a.jpg", "question": "Red?", "answer": True, "split": "novel_word"},
    {"image": "a.jpg", "question": "Red?", "answer": True, "split": "val"},
    {
        "image": "a.jpg",
        "id": 7,
        "question": "Where?",
        "answers": ["Cafe\u0301 ", 2.0],
        "split": "val",
    }
    | {"family": "place", "width": 9, "height": 8, "boxes": [{"box": [1, 2, 3, 4], "name": "bus"}]},
]


def test_lines_read_the_same_in_any_order(tmp_path, read):
    corpus = read(write_jsonl(tmp_path / "a.jsonl", LINES), "vqa").corpus
    assert read(write_jsonl(tmp_path / "b.jsonl", LINES[::-1]), "vqa").corpus == corpus
    (image,) = corpus.media
    assert (image.id, image.size, image.boxes) == (
        "a.jpg",
        (9, 8),
        [Box("1", (1, 2, 3, 4), ("bus",))],
    )
    assert image.texts[0] == Text("7", "Where?", Answers(("caf\u00e9", "2"), "place"), "val")
    assert corpus.roles == {"val": "val", "novel_word": "novel_word"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"answer": None}, "no answer"),
        ({"answer": float("nan")}, "answer is empty, or is not text"),
        ({"image": None}, 'needs "image_id" or "image"'),
        ({"image_id": 3, "image": "./a.jpg"}, "has the id a.jpg"),
        ({"width": 5, "height": 5}, "another file, size or boxes"),
        ({"split": "trian"}, "not train, val, test"),
        ({"id": "7"}, "a second text with this id"),
    ],
)
def test_a_bad_line_costs_one_question(tmp_path, read, change, reason):
    reading = read(write_jsonl(tmp_path / "a.jsonl", [*LINES, LINES[0] | change]), "vqa")
    (recorded,) = reading.rejects.values()
    assert reason in recorded
    assert len(reading.texts) == len(LINES)


@pytest.mark.parametrize(
    ("folder", "answers"), [("vqav2-sample", [10] * 3), ("gqa-sample", [1] * 2)]
)
def test_real_samples_are_all_read(shared, read, folder, answers):
    reading = read(shared / "data" / folder, "vqa")
    assert [len(text.label.answers) for text in reading.texts] == answers
    assert all((image.folder / image.file).is_file() for image in reading.corpus.media)
