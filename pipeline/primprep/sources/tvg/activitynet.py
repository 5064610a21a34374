"""ActivityNet Captions: train.json, val_1.json and val_2.json."""

from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Corpus, ReadOptions
from primprep.sources.files import AnnotationFiles
from primprep.sources.tvg._common import read_splits

LAYOUT = "ActivityNet Captions (train.json, val_1.json and val_2.json)"

NAME = "activitynet-captions"
CREDIT = "ActivityNet Captions (Krishna et al. 2017). The videos are their uploaders'."
# The usual convention, as the test captions are unpublished. val_1 and val_2 share their videos.
_ROLES = {"train": "train", "val_1": "val", "val_2": "test"}


def recognises(source: Path) -> bool:
    with _files(source) as files:
        return files.has("val_1.json") or files.has("val_2.json")


def read(source: Path, ledger: Ledger, options: ReadOptions) -> Corpus:
    with _files(source) as files:
        collector = read_splits(files, _ROLES, ledger, options)
        roles = _ROLES if files.has("val_2.json") else _ROLES | {"val_1": "test"}
    return collector.corpus(NAME, CREDIT, roles)


def _files(source: Path) -> AnnotationFiles:
    return AnnotationFiles(source, subfolders=["captions"], archives=["captions.zip"])
