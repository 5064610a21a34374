"""Questions on COCO's images, in the VQA challenge's format: VQA v1 and v2, OK-VQA and VQA-CP."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from primprep.engine.ledger import Ledger
from primprep.sources.captions import coco
from primprep.sources.corpus import Corpus, Media, ReadOptions, as_id
from primprep.sources.files import AnnotationFiles
from primprep.sources.labelled import LabelledCollector
from primschema.errors import PrimError

_COCO_PARTS = ("train2014", "val2014")
_USED_KEYS = ("question_id", "image_id", "question", "answers")
_ON_COCO = (
    "on COCO (Lin et al. 2014). The annotations are CC BY 4.0; the images are under their Flickr "
    "authors' terms."
)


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
            about = [self._read_split(files, split, images) for split in self._splits(files)]
        if options.boxes != "skip":
            images.add_boxes()
        # OK-VQA has VQA v1's file names, so only a file's description tells them apart.
        named = _OK_VQA if any("OK-VQA" in description for description in about) else self
        corpus = images.collector.corpus(named.name, named.credit, self.roles)
        return replace(corpus, shares_images=self.shares_images)

    def _splits(self, files: AnnotationFiles) -> list[str]:
        return [split for split in self.roles if files.has(self.questions.format(split))]

    def _read_split(self, files: AnnotationFiles, split: str, images: "_Images") -> str:
        """Collect a split's questions, and return what their file says of itself."""
        collector, name = images.collector, self.questions.format(split)
        answers = _read_answers(files, self.answers.format(split))
        document = files.document(name, list_key="questions")
        for number, row in enumerate(files.rows(name, document, "questions"), 1):
            where, question_id = f"{name} question {number}", as_id(row.get("question_id"))
            found = answers.get(question_id, []) if question_id else []
            if fault := _mismatch(row, found):
                collector.bad_text(where, f"{self.answers.format(split)} {fault}")
                continue
            whole = row | found[0]
            part = whole.get("coco_split") if self.shares_images else f"{split}2014"
            collector.add_question(
                images.find(split, part, row.get("image_id")),
                where,
                split,
                row.get("question"),
                found[0].get("answers"),
                raw_id=question_id,
                extra=collector.options.extra(whole, used=_USED_KEYS),
            )
        return str(document.get("info"))


class _Images:
    """The COCO images that the questions ask about, and their boxes."""

    def __init__(self, collector: LabelledCollector, source: Path) -> None:
        self.collector, self._source = collector, source
        self._root = collector.options.images or source
        self._folders = {part: coco.image_folder(self._root, part) for part in _COCO_PARTS}
        self._parts_used: set[str] = set()

    def find(self, split: str, part: object, raw_id: object) -> Media | None:
        number = as_id(raw_id) or ""
        if not (number.isascii() and number.isdecimal()):
            return None
        number = number.lstrip("0") or "0"
        if not isinstance(part, str) or part not in _COCO_PARTS:
            return self.collector.media(number, split, self._root)  # Features can still serve it.
        self._parts_used.add(part)
        file = f"COCO_{part}_{number.zfill(12)}.jpg"
        return self.collector.media(number, split, self._folders[part], file)

    def add_boxes(self) -> None:
        for part in sorted(self._parts_used):
            name = f"instances_{part}.json"
            for place in self._places:
                with _files(place) as files:
                    if files.has(name):
                        find = partial(self.find, "train", part)
                        coco.read_instances(files, name, self.collector, find)
                        break
            else:
                if self.collector.options.boxes == "required":
                    raise PrimError(
                        f"COCO's {name}, which holds the boxes, is not in "
                        f"{' or '.join(map(str, self._places))}, nor in annotations/ there. Add "
                        "it, name COCO's folder with `images=`, import boxes with `features=`, or "
                        "pass `boxes='grid'`."
                    )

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


def _read_answers(files: AnnotationFiles, name: str) -> dict[str | None, list[dict[str, Any]]]:
    unused = ["answer_confidence", "answer_id"]
    document = files.document(name, without=unused, list_key="annotations")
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
