"""Write solids and questions in the official layouts of CLEVR v1.0 and CLOSURE."""

import json
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from primprep.sample.clevr.drawing import render
from primprep.sample.clevr.questions import HELD_OUT_TEMPLATES, TEMPLATES, Template, ask
from primprep.sample.clevr.solids import Scene, random_scene
from primprep.sources.captions.coco import SAMPLE_CONTRIBUTOR

_HELD_OUT_PER_IMAGE = 2


def write_clevr(folder: Path, count: int, seed: int) -> None:
    """Write fewer than `count` images, as each has twelve times the pixels of a captioned one."""
    _write_split(folder, "train", max(6, count // 4), seed)
    val_scenes = _write_split(folder, "val", max(2, count // 20), seed)
    for family, template in HELD_OUT_TEMPLATES.items():
        asked = _questions(
            val_scenes, [(template, _HELD_OUT_PER_IMAGE)], Random(f"{seed} {family}")
        )
        _write_json(folder / "closure" / f"{family}_val.json", "closure", questions=asked)


def _write_split(folder: Path, split: str, count: int, seed: int) -> list[Scene]:
    images = folder / "images" / split
    images.mkdir(parents=True)
    scenes = []
    for index in range(count):
        name = f"CLEVR_{split}_{index:06d}.png"
        scene = random_scene(Random(f"{seed} clevr {split} {index}"))
        render(scene).save(images / name)
        scenes.append({"split": split, "image_index": index, "image_filename": name, **scene})
    asked = _questions(scenes, TEMPLATES, Random(f"{seed} questions {split}"))
    _write_json(folder / "scenes" / f"CLEVR_{split}_scenes.json", split, scenes=scenes)
    _write_json(folder / "questions" / f"CLEVR_{split}_questions.json", split, questions=asked)
    return scenes


def _questions(
    scenes: Sequence[Scene], templates: Sequence[tuple[Template, int]], random: Random
) -> list[dict[str, Any]]:
    records = (
        {
            **{key: scene[key] for key in ("split", "image_index", "image_filename")},
            "question_family_index": family,
            "question": question.text,
            "answer": question.answer,
        }
        for scene in scenes
        for family, (template, times) in enumerate(templates)
        for question in ask(template, times, scene, random)
    )
    return [{"question_index": index, **record} for index, record in enumerate(records)]


def _write_json(path: Path, split: str, **content: object) -> None:
    info = {"split": split, "version": "1.0", "contributor": SAMPLE_CONTRIBUTOR}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"info": info, **content}))
