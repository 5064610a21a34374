"""Karpathy's splits: dataset_coco.json, dataset_flickr30k.json or dataset_flickr8k.json."""

import re
from dataclasses import replace
from pathlib import Path

from primprep.engine.ledger import Ledger
from primprep.sources.captions import flickr
from primprep.sources.captions.jsonl import CaptionLines
from primprep.sources.collector import Collector
from primprep.sources.corpus import Corpus, ReadOptions
from primprep.sources.files import first_folder
from primprep.sources.line_reader import Line
from primschema.errors import PrimError

LAYOUT = "Karpathy's splits (dataset_coco.json, dataset_flickr30k.json or dataset_flickr8k.json)"

_NAME = re.compile(r"dataset_(coco|flickr30k|flickr8k)\.json(\.gz)?", re.IGNORECASE)
_CORPORA = {
    "coco": "COCO Captions (Chen et al. 2015)",
    "flickr30k": "Flickr30k (Young et al. 2014)",
    "flickr8k": "Flickr8k (Hodosh et al. 2013)",
}


def recognises(source: Path) -> bool:
    return bool(_files(source))


def read(source: Path, ledger: Ledger, options: ReadOptions) -> Corpus:
    (path, name), *others = _files(source).items()
    if others:
        raise PrimError(
            f"{source} has {path.name} and {others[0][0].name}, which are separate corpora. Give "
            "one of the files as `source=`."
        )
    root = source if source.is_dir() else source.parent
    if name == "coco":
        images = options.images or first_folder([root / "images"], root)
    else:
        images = flickr.image_folder(root, options)
    credit = f"{_CORPORA[name]}, in the splits of Karpathy and Fei-Fei (2015)."
    reader = _KarpathyImages(Collector(ledger, replace(options, images=images)))
    return reader.corpus(path, f"karpathy-{name}", credit)


class _KarpathyImages(CaptionLines):
    COLUMNS = replace(
        CaptionLines.COLUMNS, titles={**CaptionLines.COLUMNS.titles, "media_id": ("cocoid",)}
    )

    def add(self, line: Line) -> None:
        # As in the other Flickr layouts, so that features and exported splits fit them all.
        if isinstance(file := line.record.get("image"), str):
            line.record.setdefault("media_id", file.removesuffix(".jpg"))
        super().add(line)


def _files(source: Path) -> dict[Path, str]:
    """Each file, and the name of its corpus."""
    paths = [source]
    if source.is_dir():
        paths = sorted([*source.glob("*.json*"), *source.glob("annotations/*.json*")])
    return {path: name[1].lower() for path in paths if (name := _NAME.fullmatch(path.name))}
