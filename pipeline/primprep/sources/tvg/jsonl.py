"""Any table of queries. TACoS and the -CD corpora are such tables, and are known by their ids."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from primprep.engine.ledger import Ledger
from primprep.sources import line_reader
from primprep.sources.corpus import Corpus, ReadOptions
from primprep.sources.line_reader import CREDIT, Records
from primprep.sources.tvg import activitynet, qvhighlights
from primprep.sources.tvg.queries import QueryReader

LAYOUT = line_reader.LAYOUT


class _Published(NamedTuple):
    name: str
    credit: str
    video_id: str
    """A regular expression."""
    split: str | None = None
    """A split that tells it from another corpus on the same videos."""


_PUBLISHED = (
    _Published(
        "tacos",
        "TACoS (Regneri et al. 2013), on videos of MPII Cooking (Rohrbach et al. 2012).",
        r"s\d+-d\d+(\.avi)?",
    ),
    _Published(
        "charades-cd",
        "Charades-CD (Yuan et al. 2021), from Charades-STA (Gao et al. 2017) and Charades "
        "(Sigurdsson et al. 2016), under the Charades licence.",
        r"[A-Z0-9]{5}",
        "test_ood",
    ),
    _Published(
        "activitynet-cd",
        f"ActivityNet-CD (Yuan et al. 2021), from {activitynet.CREDIT}",
        r"v_[\w-]{11}",
        "test_ood",
    ),
    _Published(activitynet.NAME, activitynet.CREDIT, r"v_[\w-]{11}"),
)


def recognises(source: Path) -> bool:
    return line_reader.recognises(source) and not qvhighlights.recognises(source)


def read(source: Path | Records, ledger: Ledger, options: ReadOptions) -> Corpus:
    reader = QueryReader(ledger)
    reader.read_lines(source, options)
    corpus = reader.collector.corpus("jsonl", CREDIT, reader.roles())
    return _credited(corpus) if reader.collector.has_video_records else corpus


def _credited(corpus: Corpus) -> Corpus:
    for name, credit, video_id, split in _PUBLISHED:
        has_its_ids = all(re.fullmatch(video_id, video.id) for video in corpus.media)
        if has_its_ids and split in (None, *corpus.roles):
            return replace(corpus, name=name, credit=credit)
    return corpus
