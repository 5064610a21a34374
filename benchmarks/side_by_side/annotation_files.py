"""Write annotation files with the fields, the counts and about the bytes of VQAv2's and GQA's."""

import json
import random
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Split(NamedTuple):
    images: int
    questions: int
    boxes: int

    def scaled(self, scale: float) -> "Split":
        return Split(*(count and max(1, round(count * scale)) for count in self))


VQA_V2 = {"train": Split(82_783, 443_757, 604_907), "val": Split(40_504, 214_354, 291_875)}
GQA = {
    "train": Split(74_942, 943_000, 1_231_134),
    "val": Split(10_696, 132_062, 174_331),
    "testdev": Split(398, 12_578, 0),
}
_WORDS = [f"word{number}" for number in range(3000)]
_SPLIT_IDS = 1_000_000


def write_vqav2(folder: Path, scale: float) -> int:
    """With COCO's instances. Returns the number of questions."""
    draw = random.Random(0)
    polygon = json.dumps([[round(draw.uniform(0, 480), 2) for _ in range(52)]])

    def annotation(image: int, question: int) -> str:
        common, other = draw.choices(_WORDS, k=2)
        answers = ", ".join(
            f'{{"answer": "{common if n < 8 else other}", "answer_confidence": "yes", '
            f'"answer_id": {n}}}'
            for n in range(1, 11)
        )
        return (
            f'{{"question_type": "what is this", "multiple_choice_answer": "{common}", "answers": '
            f'[{answers}], "image_id": {image}, "answer_type": "other", "question_id": {question}}}'
        )

    for number, (name, full) in enumerate(VQA_V2.items()):
        split, first = full.scaled(scale), number * _SPLIT_IDS
        asked = [(first + n % split.images, first + n) for n in range(split.questions)]
        questions = (
            f'{{"image_id": {image}, "question": "{_text(draw, 4)}", "question_id": {question}}}'
            for image, question in asked
        )
        images = (
            f'{{"license": 1, "file_name": "COCO_{name}2014_{n:012}.jpg", "coco_url": '
            f'"{n:070}", "height": 480, "width": 640, "date_captured": "2013-11-14 16:28:13", '
            f'"flickr_url": "{n:065}", "id": {n}}}'
            for n in range(first, first + split.images)
        )
        boxes = (
            f'{{"segmentation": {polygon}, "area": 702.1, "iscrowd": 0, "image_id": '
            f'{first + n % split.images}, "bbox": [{n % 300}.5, 20.25, 90.5, 60.5], '
            f'"category_id": 1, "id": {first + n}}}'
            for n in range(split.boxes)
        )
        _write_lists(folder / f"v2_OpenEnded_mscoco_{name}2014_questions.json", questions=questions)
        _write_lists(
            folder / f"v2_mscoco_{name}2014_annotations.json",
            annotations=(annotation(*ids) for ids in asked),
        )
        _write_lists(
            folder / f"instances_{name}2014.json",
            images=images,
            annotations=boxes,
            categories=['{"id": 1, "name": "person"}'],
        )
    return sum(split.scaled(scale).questions for split in VQA_V2.values())


def write_gqa(folder: Path, scale: float) -> int:
    """The balanced questions and the scene graphs. Returns the number of questions."""
    draw = random.Random(0)
    step = {"operation": "relate", "dependencies": [0], "argument": "_,to the left of,s (1234567)"}
    unread = {
        "semantic": [step] * 3,
        "entailed": ["01234567"] * 6,
        "equivalent": ["01234567"],
        "isBalanced": True,
        "groups": {"global": "thing", "local": "14-thing_to the left of,s"},
        "semanticStr": "select: thing (1234567)->relate: _,to the left of,s (1234567)->query: name",
        "annotations": {"answer": {"0": "1234567"}, "question": {}, "fullAnswer": {"1": "1234567"}},
        "types": {"detailed": "relS", "semantic": "rel", "structural": "query"},
        "fullAnswer": "The thing is to the left of the other thing.",
    }
    others = json.dumps(unread)[1:-1]
    relations = json.dumps([{"object": "1234567", "name": "to the left of"}] * 3)

    def scene(image: int, boxes: range) -> str:
        objects = ", ".join(
            f'"{box}": {{"name": "{draw.choice(_WORDS)}", "h": 60, "relations": {relations}, '
            f'"w": 90, "attributes": {json.dumps(draw.choices(_WORDS, k=box % 2))}, "y": 20, '
            f'"x": {box % 300}}}'
            for box in boxes
        )
        return f'"{image}": {{"width": 500, "objects": {{{objects}}}, "height": 375}}'

    for number, (name, full) in enumerate(GQA.items(), start=1):
        split, first = full.scaled(scale), 2 * number * _SPLIT_IDS
        questions = (
            f'"0{first + n}": {{"question": "{_text(draw, 5)}", "imageId": '
            f'"{first + n % split.images}", "answer": "{draw.choice(_WORDS)}", {others}}}'
            for n in range(split.questions)
        )
        _write(folder / f"{name}_balanced_questions.json", ["{"], _joined(questions), ["}"])
        if split.boxes:
            scenes = (
                scene(image, range(image, first + split.boxes, split.images))
                for image in range(first, first + split.images)
            )
            _write(folder / f"{name}_sceneGraphs.json", ["{"], _joined(scenes), ["}"])
    return sum(split.scaled(scale).questions for split in GQA.values())


def _text(draw: random.Random, words: int) -> str:
    return " ".join(draw.choices(_WORDS, k=words)) + "?"


def _joined(records: Iterable[str]) -> Iterable[str]:
    return (f", {record}" if number else record for number, record in enumerate(records))


def _write_lists(path: Path, **lists: Iterable[str]) -> None:
    parts = [part for key in lists for part in ([f', "{key}": ['], _joined(lists[key]), ["]"])]
    _write(path, ['{"info": {}'], *parts, ["}"])


def _write(path: Path, *parts: Iterable[str]) -> None:
    with path.open("w") as file:
        for part in parts:
            file.writelines(part)
