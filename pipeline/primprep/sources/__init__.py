"""Readers of corpora. A new one is a module in the folder of its kind, and a line in READERS."""

from pathlib import Path
from typing import Literal, Protocol

from primprep.engine.ledger import Ledger
from primprep.parts.part import Part
from primprep.sources.captions import coco, flickr, flickr_lines, jsonl, karpathy, tar_shards
from primprep.sources.choices import jsonl as choice_lines
from primprep.sources.choices import sugarcrepe
from primprep.sources.corpus import Corpus, ReadOptions
from primprep.sources.files.tables import table_files
from primprep.sources.tvg import activitynet, charades_sta, compositional, qvhighlights
from primprep.sources.tvg import jsonl as query_lines
from primprep.sources.user import user_records
from primprep.sources.vqa import clevr, coco_questions, gqa
from primprep.sources.vqa import jsonl as question_lines
from primschema._shared.console import warn
from primschema._shared.table_files import MissingColumnError
from primschema.errors import PrimError

CorpusKind = Literal["captions", "vqa", "tvg", "choices"]


class UnknownLayoutError(PrimError):
    """No reader knows the source."""


class Reader(Protocol):
    LAYOUT: str

    def recognises(self, source: Path) -> bool: ...

    def read(self, source: Path, ledger: Ledger, options: ReadOptions) -> Corpus: ...


READERS: dict[CorpusKind, dict[str, Reader]] = {
    "captions": {
        "coco": coco,
        "flickr": flickr,
        "jsonl": jsonl,
        "karpathy": karpathy,
        "flickr-captions": flickr_lines,
        "webdataset": tar_shards,
    },
    "vqa": {
        "clevr": clevr.CLEVR,
        "clevr-cogent": clevr.COGENT,
        "vqav2": coco_questions.VQA_V2,
        "gqa": gqa,
        "vqav1": coco_questions.VQA_V1,
        "vqa-cp-v2": coco_questions.VQA_CP_V2,
        "vqa-cp-v1": coco_questions.VQA_CP_V1,
        "jsonl": question_lines,
    },
    "tvg": {
        "charades": compositional.CHARADES_CG,
        "charades-sta": charades_sta,
        "activitynet-cg": compositional.ACTIVITYNET_CG,
        "activitynet": activitynet,
        "qvhighlights": qvhighlights,
        "jsonl": query_lines,
    },
    "choices": {"sugarcrepe": sugarcrepe, "jsonl": choice_lines},
}


def recognise(source: Path, kind: CorpusKind = "captions") -> tuple[str, Path]:
    """A source's layout and its root: the source itself, or a folder in it named for a layout."""
    return _layouts(source, kind)[0]


def read_corpus(
    source: Path, ledger: Ledger, options: ReadOptions | None = None, kind: CorpusKind = "captions"
) -> Corpus:
    (layout, root), *others = _layouts(source, kind)
    if others:
        unread = ", ".join(f"{name} in {folder}" for name, folder in others)
        warn(f"Reading {layout} from {root}, and not {unread}. Give each a source of its own.")
    reader = READERS[kind][layout]
    try:
        return reader.read(root, ledger, options or ReadOptions())
    except MissingColumnError as error:
        if reader.recognises(root) or not root.is_dir():
            raise
        raise UnknownLayoutError(f"{_in_no_layout(root, kind)}\nAs a table: {error}") from None


def read_with(
    reader: Part, source: Path, ledger: Ledger, options: ReadOptions, kind: CorpusKind
) -> Corpus:
    """Read a source with a user's reader."""
    if not source.exists():
        raise PrimError(f"The source {source} does not exist.")
    read = {
        "captions": jsonl.read,
        "vqa": question_lines.read,
        "tvg": query_lines.read,
        "choices": choice_lines.read,
    }[kind]
    return read(user_records(reader, source), ledger, options)


def _layouts(source: Path, kind: CorpusKind) -> list[tuple[str, Path]]:
    source, readers = source.resolve(), READERS[kind]
    if not source.exists():
        raise PrimError(f"The source {source} does not exist.")
    for roots in ([source], [source / name for name in readers if (source / name).is_dir()]):
        found = [
            (name, root) for root in roots for name in readers if readers[name].recognises(root)
        ]
        if found:
            return found
    if table_files(source):
        return [("jsonl", source)]
    raise UnknownLayoutError(_in_no_layout(source, kind))


def _in_no_layout(source: Path, kind: CorpusKind) -> str:
    layouts = "".join(f"\n  {reader.LAYOUT}" for reader in READERS[kind].values())
    return f"{source} is in none of the layouts that primprep reads for {kind}:{layouts}"
