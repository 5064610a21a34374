"""GQA: <split>_balanced_questions.json (or _all_), with boxes from <split>_sceneGraphs.json."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Corpus, Media, ReadOptions, as_id, as_names, as_size
from primprep.sources.files import AnnotationFiles, first_folder
from primprep.sources.labelled import LabelledCollector
from primschema._shared.console import warn

LAYOUT = "GQA (train_balanced_questions.json, or val or testdev, or _all_)"

_CREDIT = "GQA (Hudson and Manning 2019), CC BY 4.0."
# The answers of test, challenge and submission are unpublished.
_ROLES = {"train": "train", "val": "val", "testdev": "test"}
_UNUSED = ("semantic", "semanticStr", "entailed", "equivalent", "annotations", "groups", "types")

_FindImage = Callable[[object], Media | None]


def recognises(source: Path) -> bool:
    with _files(source) as files:
        return any(_question_files(files, split) for split in _ROLES)


def read(source: Path, ledger: Ledger, options: ReadOptions) -> Corpus:
    collector, credit = LabelledCollector(ledger, options), _CREDIT
    root = options.images or source
    usual = [root / "images" / "images", root / "images", root / "allImages" / "images"]
    folder = first_folder(usual, options.images or source / "images")
    with _files(source) as files:
        found = {split: names for split in _ROLES if (names := _question_files(files, split))}
        if options.boxes == "required" and _only_testdev_lacks_boxes(files, found):
            del found["testdev"]
            warn(
                "GQA's testdev has no scene graphs to give boxes, so it is left out, and val is "
                "the test split. To test on testdev, give `features=` or another `boxes=`."
            )
            credit += " Its testdev split, which has no scene graphs, is left out."
        for split, names in found.items():
            if "balanced" not in names[0]:
                warn(f"{source} has no {split}_balanced_questions.json: reading all its questions.")
                credit += f" Its {split} split has all questions, not only the balanced ones."
            image = partial(_image, collector, split, folder)
            for name in names:
                _read_questions(files, name, split, collector, image)
            if options.boxes != "skip" and files.has(f"{split}_sceneGraphs.json"):
                _read_scene_graphs(files, f"{split}_sceneGraphs.json", collector, image)
    return collector.corpus(
        "gqa", credit, _ROLES if "testdev" in found else _ROLES | {"val": "test"}
    )


def _files(source: Path) -> AnnotationFiles:
    subfolders = ["questions", "questions1.2", "sceneGraphs"]
    return AnnotationFiles(source, subfolders, archives=["questions1*.zip", "sceneGraphs.zip"])


def _question_files(files: AnnotationFiles, split: str) -> list[str]:
    for name in (f"{split}_balanced_questions.json", f"{split}_all_questions.json"):
        if files.has(name):
            return [name]
    return [name for name in files.names(f"{split}_all_questions") if name.endswith(".json")]


def _only_testdev_lacks_boxes(files: AnnotationFiles, splits: Collection[str]) -> bool:
    bare = [split for split in splits if not files.has(f"{split}_sceneGraphs.json")]
    return bare == ["testdev"] and len(splits) > 1


def _image(collector: LabelledCollector, split: str, folder: Path, raw_id: object) -> Media | None:
    return collector.media(raw_id, split, folder, f"{as_id(raw_id)}.jpg")


def _read_questions(
    files: AnnotationFiles, name: str, split: str, collector: LabelledCollector, image: _FindImage
) -> None:
    options = collector.options
    unread = ("imageId", "question", "answer", *options.unwanted(_UNUSED))
    for question_id, row in files.stream_items(name):
        where = f"{name} question {question_id}"
        if not isinstance(row, dict):
            collector.bad_text(where, "not a JSON object")
            continue
        media = image(row.get("imageId"))
        collector.add_question(
            media,
            where,
            split,
            row.get("question"),
            row.get("answer"),
            raw_id=question_id,
            extra=options.extra(row, used=unread),
        )


def _read_scene_graphs(
    files: AnnotationFiles, name: str, collector: LabelledCollector, image: _FindImage
) -> None:
    for image_id, scene in files.stream_items(name):
        media = image(image_id)
        objects = scene.get("objects") if isinstance(scene, dict) else None
        if media is None or not isinstance(objects, dict):
            collector.bad_box(f"{name} image {image_id}", 'it has no "objects", by id')
            continue
        media.size = as_size(scene.get("width"), scene.get("height"))
        # The order of a JSON object's keys means nothing, and tools change it.
        for box_id in sorted(objects):
            obj: dict[str, Any] = objects[box_id] if isinstance(objects[box_id], dict) else {}
            attributes = obj.get("attributes")
            names = as_names(obj.get("name"), *(attributes if isinstance(attributes, list) else ()))
            values = [obj.get(key) for key in "xywh"]
            collector.add_box(media, media.id, box_id, values, names, xywh=True)
