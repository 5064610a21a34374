"""Read a corpus in a process of its own, and write its peak memory and a digest of its questions.

python read_questions.py whole|ours FOLDER OUT.json
"""

import json
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from primprep.engine.gc_tuning import rare_collections
from primprep.engine.ledger import Ledger
from primprep.sources import read_corpus

Question = tuple[str, str, str, tuple[str, ...]]
"""Its id, its image's id, its text and its answers."""

_UNREAD = {"segmentation", "relations", "semantic", "entailed", "annotations", "groups", "types"}


def ours(folder: Path) -> tuple[Iterator[Question], int]:
    media = read_corpus(folder, Ledger(), kind="vqa").media
    questions = ((t.id, m.id, t.text, t.label.answers) for m in media for t in m.texts)
    return questions, sum(len(record.boxes) for record in media)


def whole(folder: Path) -> tuple[Iterator[Question], int]:
    """`json.load` on each file in turn, less the largest of the unread keys. Nothing is checked."""
    questions: list[Question] = []
    for path in folder.glob("*_balanced_questions.json"):
        rows = _load(path, _UNREAD).items()
        questions += ((id_, row["imageId"], row["question"], (row["answer"],)) for id_, row in rows)
    for path in folder.glob("v2_OpenEnded_*"):
        name = path.name.replace("OpenEnded_", "").replace("questions", "annotations")
        answers = {
            row["question_id"]: tuple(sys.intern(each["answer"]) for each in row["answers"])
            for row in _load(folder / name, set())["annotations"]
        }
        questions += (
            (str(id_ := row["question_id"]), str(row["image_id"]), row["question"], answers[id_])
            for row in _load(path, set())["questions"]
        )
    instances = (_load(path, {"segmentation"}) for path in folder.glob("instances_*"))
    graphs = (_load(path, _UNREAD) for path in folder.glob("*_sceneGraphs.json"))
    boxes = sum(len(document["annotations"]) for document in instances)
    boxes += sum(len(scene["objects"]) for graph in graphs for scene in graph.values())
    return iter(questions), boxes


def _load(path: Path, without: set[str]) -> Any:
    def slim(record: dict[str, Any]) -> dict[str, Any]:
        for key in without.intersection(record):
            del record[key]
        return record

    with path.open(encoding="utf-8") as file:
        return json.load(file, object_hook=slim if without else None)


if __name__ == "__main__":
    way, folder, out = sys.argv[1:]
    with rare_collections():
        found, box_count = {"whole": whole, "ours": ours}[way](Path(folder))
    peak = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]
    content = sum(zlib.crc32(repr(question).encode()) for question in found), box_count
    Path(out).write_text(json.dumps({"peak_bytes": int(peak) * 1024, "content": content}))
