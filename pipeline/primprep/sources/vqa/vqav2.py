"""VQAv2: questions and their ten answers, with boxes from COCO's instances files."""

from functools import partial
from pathlib import Path
from typing import Any

from primprep.engine.ledger import Ledger
from primprep.sources.captions import coco
from primprep.sources.corpus import Corpus, Media, ReadOptions, as_id
from primprep.sources.files import AnnotationFiles
from primprep.sources.labelled import LabelledCollector

LAYOUT = "VQAv2 (v2_OpenEnded_mscoco_train2014_questions.json, or val2014, and its annotations)"

_CREDIT = (
    "VQAv2 (Goyal et al. 2017) on COCO (Lin et al. 2014). The annotations are CC BY 4.0; the "
    "images are under their Flickr authors' terms."
)
# VQAv2's test answers are unpublished.
_ROLES = {"train": "train", "val": "test"}
_QUESTIONS = "v2_OpenEnded_mscoco_{}2014_questions.json"
_ANSWERS = "v2_mscoco_{}2014_annotations.json"
_USED_KEYS = ("question_id", "image_id", "question", "answers")


def recognises(source: Path) -> bool:
    with _files(source) as files:
        return bool(_splits(files))


def read(source: Path, ledger: Ledger, options: ReadOptions) -> Corpus:
    collector = LabelledCollector(ledger, options)
    with _files(source) as files:
        for split in _splits(files):
            folder = coco.image_folder(options.images or source, f"{split}2014")
            image = partial(_image, collector, split, folder)
            answers = _read_answers(files, _ANSWERS.format(split))
            name = _QUESTIONS.format(split)
            for number, row in enumerate(files.rows(name, files.document(name), "questions"), 1):
                where, question_id = f"{name} question {number}", as_id(row.get("question_id"))
                found = answers.get(question_id, []) if question_id else []
                if fault := _mismatch(row, found):
                    collector.bad_text(where, f"{_ANSWERS.format(split)} {fault}")
                    continue
                media, given = image(row.get("image_id")), found[0].get("answers")
                extra = options.extra(row | found[0], used=_USED_KEYS)
                collector.add_question(
                    media, where, split, row.get("question"), given, raw_id=question_id, extra=extra
                )
            if options.boxes != "skip" and files.has(f"instances_{split}2014.json"):
                coco.read_instances(files, f"instances_{split}2014.json", collector, image)
    return collector.corpus("vqav2", _CREDIT, _ROLES)


def _files(source: Path) -> AnnotationFiles:
    subfolders = ["questions", "Questions", "Annotations"]
    return AnnotationFiles(
        source, subfolders, archives=["v2_Questions_*.zip", "v2_Annotations_*.zip"]
    )


def _splits(files: AnnotationFiles) -> list[str]:
    return [split for split in _ROLES if files.has(_QUESTIONS.format(split))]


def _image(collector: LabelledCollector, split: str, folder: Path, raw_id: object) -> Media | None:
    number = as_id(raw_id) or ""
    if not (number.isascii() and number.isdecimal()):
        return None
    number = number.lstrip("0") or "0"
    return collector.media(number, split, folder, f"COCO_{split}2014_{number.zfill(12)}.jpg")


def _read_answers(files: AnnotationFiles, name: str) -> dict[str | None, list[dict[str, Any]]]:
    document = files.document(name, without=["answer_confidence", "answer_id"])
    by_question: dict[str | None, list[dict[str, Any]]] = {}
    for row in files.rows(name, document, "annotations"):
        by_question.setdefault(as_id(row.get("question_id")), []).append(row)
    return by_question


def _mismatch(question: dict[str, Any], found: list[dict[str, Any]]) -> str | None:
    if not found:
        return f"has no answers for the id {question.get('question_id')!r:.40}"
    if any(other != found[0] for other in found[1:]):
        return "answers it twice, differently"
    if "image_id" in found[0] and as_id(found[0]["image_id"]) != as_id(question.get("image_id")):
        return "gives it another image"
    return None
