"""Charades-STA: lines of `video start end##sentence`, with durations from Charades' CSV files."""

from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Corpus, ReadOptions
from primprep.sources.files import AnnotationFiles, lines
from primprep.sources.files.unread_splits import of_other_splits, warn_of_unread_splits
from primprep.sources.labelled import LabelledCollector, as_duration
from primprep.sources.tvg._common import video_folder
from primschema._shared.table_files import Columns, read_table
from primschema.errors import PrimError

LAYOUT = "Charades-STA (charades_sta_train.txt and charades_sta_test.txt)"

_CREDIT = (
    "Charades-STA (Gao et al. 2017), from Charades (Sigurdsson et al. 2016), under the Charades "
    "licence."
)
_ROLES = {"train": "train", "test": "test"}
_LENGTHS = Columns(
    {"id": ("id",), "length": ("length",)},
    required=[["id"], ["length"]],
    numbers=("length",),
    remedy="Fetch Charades' own file again.",
)


def recognises(source: Path) -> bool:
    with _files(source) as files:
        return bool(_query_files(files))


def read(source: Path, ledger: Ledger, options: ReadOptions) -> Corpus:
    collector, folder = LabelledCollector(ledger), video_folder(source, options)
    with _files(source) as files:
        durations = _read_durations(files)
        alike = [name for name in files.names() if name.lower().startswith("charades_sta")]
        warn_of_unread_splits(source, of_other_splits(alike, _query_files(files)))
        for split, name in _query_files(files).items():
            if not (text := files.text(name)).strip():
                raise PrimError(f"{files.origin(name)} is empty. Fetch it again.")
            for number, line in enumerate(lines(text), start=1):
                if not (line := line.lstrip("\ufeff").strip()):
                    continue
                where = f"{name} line {number}"
                head, separator, sentence = line.partition("##")
                if not separator or len(head.split()) != 3:
                    collector.bad_text(where, "not `video start end##sentence`")
                    continue
                video_id, *times = head.split()
                if media := collector.media(video_id, split, folder):
                    media.duration = durations.get(media.id)
                collector.add_query(media, where, split, sentence.strip(), times)
    return collector.corpus("charades-sta", _CREDIT, _ROLES)


def _files(source: Path) -> AnnotationFiles:
    return AnnotationFiles(source, subfolders=["Charades"], archives=["Charades.zip"])


def _query_files(files: AnnotationFiles) -> dict[str, str]:
    return {split: name for split in _ROLES if files.has(name := f"charades_sta_{split}.txt")}


def _read_durations(files: AnnotationFiles) -> dict[str, float | None]:
    durations: dict[str, float | None] = {}
    for name in filter(files.has, (f"Charades_v1_{split}.csv" for split in _ROLES)):
        for row in read_table(files.root / name, _LENGTHS, lambda path: files.read(path.name)):
            try:
                if row.fault:
                    raise ValueError(row.fault)
                video_id, seconds = row.values["id"], as_duration(row.values["length"])
                if video_id and durations.setdefault(video_id, seconds) != seconds:
                    raise ValueError(f"{video_id!r:.40} has another length on an earlier line")
            except ValueError as fault:
                raise PrimError(
                    f"{files.origin(name)}, {row.place}: {fault}. Fix it, or fetch it again."
                ) from None
    return durations
