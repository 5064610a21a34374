"""Questions on COCO's images, in the VQA challenge's format: VQA v1 and v2, OK-VQA and VQA-CP."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from primprep.engine.ledger import Ledger
from primprep.sources.captions import coco
from primprep.sources.corpus import Corpus, Media, ReadOptions, as_id
from primprep.sources.files import AnnotationFiles
from primprep.sources.labelled import LabelledCollector
from primschema.errors import PrimError

_COCO_PARTS = ("train2014", "val2014")
_INSTANCES = "instances_{}.json"
_USED_KEYS = ("question_id", "image_id", "question", "answers")
_ON_COCO = (
    "on COCO (Lin et al. 2014). The annotations are CC BY 4.0; the images are under their Flickr "
    "authors' terms."
)


class _Annotation(NamedTuple):
    """What is kept of a row of an annotations file. Its values are checked later."""

    image_id: str | None
    answers: object
    part: object
    """Where COCO has the image. Only VQA-CP says."""
    extra: dict[str, Any] | None


@dataclass
class CocoQuestions:
    """One corpus in this format. Its file names have a place for the split."""

    title: str
    name: str
    credit: str
    questions: str
    answers: str
    roles: Mapping[str, str]
    shares_images: bool = False

    def __post_init__(self) -> None:
        first, second = self.roles
        self.LAYOUT = f"{self.title} ({self.questions.format(first)}, or {second}, and annotations)"

    def recognises(self, source: Path) -> bool:
        with _files(source) as files:
            return bool(self._splits(files))

    def read(self, source: Path, ledger: Ledger, options: ReadOptions) -> Corpus:
        images = _Images(LabelledCollector(ledger, options), source)
        with _files(source) as files:
            splits = self._splits(files)
            parts = _COCO_PARTS if self.shares_images else [f"{split}2014" for split in splits]
            # COCO's files are parsed whole, so they go before the questions take up memory.
            for part in parts if options.boxes != "skip" else ():
                images.add_boxes(part)
            about = [self._read_split(files, split, images) for split in splits]
        if options.boxes == "required":
            images.require_boxes()
        # OK-VQA has VQA v1's file names, so only a file's description tells them apart.
        named = _OK_VQA if any("OK-VQA" in description for description in about) else self
        corpus = images.collector.corpus(named.name, named.credit, self.roles)
        return replace(corpus, shares_images=self.shares_images)

    def _splits(self, files: AnnotationFiles) -> list[str]:
        return [split for split in self.roles if files.has(self.questions.format(split))]

    def _read_split(self, files: AnnotationFiles, split: str, images: "_Images") -> str:
        """Collect a split's questions, and return what their file says of itself."""
        collector, name = images.collector, self.questions.format(split)
        annotations = _read_annotations(files, self.answers.format(split), collector.options)
        about: dict[str, Any] = {}
        for number, row in enumerate(files.stream_rows(name, "questions", about), 1):
            where = f"{name} question {number}"
            try:
                found = _annotation_of(row, annotations)
            except ValueError as fault:
                collector.bad_text(where, f"{self.answers.format(split)} {fault}")
                continue
            part = (found.part or row.get("coco_split")) if self.shares_images else f"{split}2014"
            extra = collector.options.extra(row, used=_USED_KEYS)
            collector.add_question(
                images.find(split, part, row.get("image_id")),
                where,
                split,
                row.get("question"),
                found.answers,
                raw_id=row.get("question_id"),
                extra=(extra or {}) | found.extra if found.extra else extra,
            )
        return str(about.get("info"))


class _Images:
    """The COCO images that the questions ask about, and their boxes."""

    def __init__(self, collector: LabelledCollector, source: Path) -> None:
        self.collector, self._source = collector, source
        self._root = collector.options.images or source
        self._folders = {part: coco.image_folder(self._root, part) for part in _COCO_PARTS}
        self._parts_asked_about: set[str] = set()
        self._parts_with_boxes: set[str] = set()

    def find(self, split: str, part: object, raw_id: object) -> Media | None:
        if not isinstance(part, str) or part not in _COCO_PARTS:
            return self._in_part(split, None, raw_id)
        self._parts_asked_about.add(part)
        return self._in_part(split, part, raw_id)

    def add_boxes(self, part: str) -> None:
        for place in self._places:
            with _files(place) as files:
                if files.has(name := _INSTANCES.format(part)):
                    find = partial(self._in_part, "train", part)
                    coco.read_instances(files, name, self.collector, find)
                    self._parts_with_boxes.add(part)
                    return

    def require_boxes(self) -> None:
        if bare := self._parts_asked_about - self._parts_with_boxes:
            raise PrimError(
                f"COCO's {_INSTANCES.format(min(bare))}, which holds the boxes, is not in "
                f"{' or '.join(map(str, self._places))}, nor in annotations/ there. Add it, name "
                "COCO's folder with `images=`, import boxes with `features=`, or pass "
                "`boxes='grid'`."
            )

    def _in_part(self, split: str, part: str | None, raw_id: object) -> Media | None:
        number = as_id(raw_id) or ""
        if not (number.isascii() and number.isdecimal()):
            return None
        number = number.lstrip("0") or "0"
        if part is None:  # Features can still serve it.
            return self.collector.media(number, split, self._root)
        file = f"COCO_{part}_{number.zfill(12)}.jpg"
        return self.collector.media(number, split, self._folders[part], file)

    @property
    def _places(self) -> list[Path]:
        """COCO keeps annotations/ beside the folders of its images."""
        places = [self._source, self._root]
        while places[-1].name in ("images", *_COCO_PARTS):
            places.append(places[-1].parent)
        return list(dict.fromkeys(places))


def _files(source: Path) -> AnnotationFiles:
    archives = ["*Questions_*.zip", "*Annotations_*.zip", "OpenEnded_*.zip"]
    return AnnotationFiles(source, ["questions", "Questions", "Annotations"], archives)


def _read_annotations(
    files: AnnotationFiles, name: str, options: ReadOptions
) -> dict[str | None, _Annotation | None]:
    """By question id. A question that is answered twice, differently, has None."""
    by_question: dict[str | None, _Annotation | None] = {}
    for row in files.stream_rows(name, "annotations"):
        given = row.get("answers")
        found = _Annotation(
            as_id(row.get("image_id")),
            list(map(_answer_alone, given)) if isinstance(given, list) else given,
            row.get("coco_split"),
            options.extra(row, used=_USED_KEYS),
        )
        question_id = as_id(row.get("question_id"))
        by_question[question_id] = found if by_question.get(question_id, found) == found else None
    by_question.pop(None, None)
    return by_question


def _answer_alone(given: object) -> object:
    """Millions of answers wait for their questions, and most are the same few words."""
    answer = given.get("answer") if isinstance(given, dict) else given
    return sys.intern(answer) if isinstance(answer, str) else answer


def _annotation_of(
    question: dict[str, Any], annotations: Mapping[str | None, _Annotation | None]
) -> _Annotation:
    if (question_id := as_id(question.get("question_id"))) not in annotations:
        raise ValueError(f"has no answers for the id {question.get('question_id')!r:.40}")
    if (found := annotations[question_id]) is None:
        raise ValueError("answers it twice, differently")
    if found.image_id not in (None, as_id(question.get("image_id"))):
        raise ValueError("gives it another image")
    return found


def _changing_priors(version: int) -> CocoQuestions:
    return CocoQuestions(
        f"VQA-CP v{version}",
        f"vqa-cp-v{version}",
        f"VQA-CP v{version} (Agrawal et al. 2018), from VQA v{version} {_ON_COCO}",
        f"vqacp_v{version}_{{}}_questions.json",
        f"vqacp_v{version}_{{}}_annotations.json",
        {"train": "train", "test": "test"},
        shares_images=True,
    )


VQA_V1 = CocoQuestions(
    "VQA v1 or OK-VQA",
    "vqav1",
    f"VQA v1 (Antol et al. 2015) {_ON_COCO}",
    "OpenEnded_mscoco_{}2014_questions.json",
    "mscoco_{}2014_annotations.json",
    {"train": "train", "val": "test"},  # The test answers are unpublished.
)
VQA_V2 = CocoQuestions(
    "VQAv2",
    "vqav2",
    f"VQAv2 (Goyal et al. 2017) {_ON_COCO}",
    f"v2_{VQA_V1.questions}",
    f"v2_{VQA_V1.answers}",
    VQA_V1.roles,
)
VQA_CP_V1, VQA_CP_V2 = map(_changing_priors, (1, 2))
_OK_VQA = replace(
    VQA_V1,
    name="ok-vqa",
    credit="OK-VQA (Marino et al. 2019) on COCO (Lin et al. 2014). The images are under their "
    "Flickr authors' terms.",
)
