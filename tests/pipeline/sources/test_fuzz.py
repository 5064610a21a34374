"""Whatever a file holds, each record is kept or accounted for, or the file is refused by name."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzzing import spoil
from primschema import PrimError

IMAGE = {"image_filename": "CLEVR_val_0.png"}
CUBE = {"shape": "cube", "color": "red", "pixel_coords": [9, 9, 9], "3d_coords": [1, 1, 1]}
SOUND = {
    "clevr": {
        "CLEVR_val_questions.json": {"questions": [IMAGE | {"question": "a", "answer": 1}]},
        "CLEVR_val_scenes.json": {
            "scenes": [IMAGE | {"directions": {"right": [1, 0]}, "objects": [CUBE]}]
        },
    },
    "vqav2": {
        "v2_OpenEnded_mscoco_val2014_questions.json": {
            "questions": [{"image_id": 1, "question_id": 2, "question": "a"}]
        },
        "v2_mscoco_val2014_annotations.json": {
            "annotations": [{"question_id": 2, "answers": [{"answer": "b"}]}]
        },
        "instances_val2014.json": {
            "images": [{"id": 1, "width": 9, "height": 9}],
            "categories": [{"id": 3, "name": "bus"}],
            "annotations": [{"id": 4, "image_id": 1, "category_id": 3, "bbox": [1, 2, 3, 4]}],
        },
    },
    "gqa": {
        "val_balanced_questions.json": {"1": {"imageId": "7", "question": "a", "answer": "b"}},
        "val_sceneGraphs.json": {
            "7": {"objects": {"1": {"attributes": ["red"]} | dict.fromkeys("xywh", 1)}}
        },
    },
    "questions": {
        "a.jsonl": {"id": 1, "image_id": 2, "image": "a", "question": "b", "answers": ["c"]}
        | {"family": "d", "split": "val", "boxes": [{"box": [1, 2, 3, 4], "names": ["e"]}]}
    },
    "timestamps": {
        "val_1.json": {"v": {"duration": 9, "sentences": ["a"], "timestamps": [[1, 2]]}}
    },
    "frames": {
        "test.json": {"v": {"fps": 2, "num_frames": 9, "sentences": ["a"], "timestamps": [[1, 8]]}}
    },
    "windows": {"a.jsonl": {"vid": 1, "query": "b", "relevant_windows": [[1, 2], [3, 4]]}},
    "queries": {"a.jsonl": {"id": 1, "video": "a", "query": "b", "moment": [1, 2], "duration": 9}},
}


def assert_accounted_for(read, root, task):
    try:
        reading = read(root, task)
    except PrimError as error:
        assert any(path.name in str(error) for path in root.iterdir())
    else:
        assert reading.tallies["text"].kept == len(reading.texts)
        json.dumps(reading.texts, ensure_ascii=False, allow_nan=False).encode()


@pytest.mark.parametrize("layout", SOUND)
@given(st.data())
def test_any_json(tmp_path_factory, read, write, layout, data):
    name = data.draw(st.sampled_from(list(SOUND[layout])))
    files = SOUND[layout] | {name: json.dumps(spoil(SOUND[layout][name], data))}
    task = "tvg" if layout in ("timestamps", "frames", "windows", "queries") else "vqa"
    assert_accounted_for(read, write(tmp_path_factory.mktemp("fuzz"), files), task)


PIECES = st.sampled_from(
    ["A", "1", "nan", "-", " ", "##", ",", ";", '"', "\n", "\r", "\0", "A 1 2##"]
)
TEXTS = st.lists(PIECES, max_size=12).map("".join)


@given(TEXTS, TEXTS)
def test_any_charades_sta(tmp_path_factory, read, write, queries, lengths):
    files = {"charades_sta_test.txt": queries, "Charades_v1_test.csv": f"id,length\n{lengths}"}
    assert_accounted_for(read, write(tmp_path_factory.mktemp("fuzz"), files), "tvg")
