"""Flickr30k Entities: Sentences/<id>.txt, Annotations/<id>.xml and the three lists of ids."""

import pickle
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from primprep.engine.cluster import Cluster
from primprep.engine.gc_tuning import rare_collections
from primprep.engine.ledger import Ledger
from primprep.sources.collector import Collector, natural_order
from primprep.sources.corpus import MAX_TEXT_CHARACTERS, Corpus, Media, ReadOptions
from primprep.sources.files import AnnotationFiles, first_folder, lines
from primschema._shared.console import progress, warn
from primschema.errors import PrimError

LAYOUT = "Flickr30k Entities (train.txt, val.txt, test.txt, and Sentences/ or annotations.zip)"

_CREDIT = (
    "Flickr30k (Young et al. 2014) and Flickr30k Entities (Plummer et al. 2015), for "
    "non-commercial research and education only."
)
_ROLES = {split: split for split in ("train", "val", "test")}
_IMAGE_FOLDERS = (
    "flickr30k-images",
    "flickr30k_images/flickr30k_images",
    "flickr30k_images",
    "Flicker8k_Dataset",
    "images",
    "Images",
)
_IMAGE_ID = re.compile(r"[\w-]+")
_PHRASE = re.compile(r"\[/EN#\S+\s([^\]]*)\]")
_FEW_IMAGES = 5_000
# Unpacking many files and then parsing them is quicker than doing both for each in turn.
_IMAGES_AT_ONCE = 100

_Listed = list[tuple[str, str]]  # each image's id and split


class _Contents(NamedTuple):
    sentences: str
    xml: bytes


def recognises(source: Path) -> bool:
    with AnnotationFiles(source) as files:
        return files.has_folder("Sentences")


def read(source: Path, ledger: Ledger, options: ReadOptions) -> Corpus:
    with AnnotationFiles(source) as files:
        listed = [
            (name.removesuffix(".jpg"), split)
            for split in _ROLES
            for name in files.text(f"{split}.txt").split()
        ]
        for split in sorted(_ROLES.keys() - {split for _, split in listed}):
            warn(f"{files.origin(f'{split}.txt')} lists no images.")
    listed.sort(key=itemgetter(0))  # The archive has this order, and is quickest to read in it.
    with_boxes = options.boxes != "skip"
    place = files, image_folder(source, options), with_boxes
    cluster = options.cluster
    with progress("annotations", len(listed)) as advance:
        # Other machines need not see the annotations, so only local workers read them.
        if cluster and cluster.local_workers > 1 and len(listed) > _FEW_IMAGES:
            media = _read_on_workers(place, listed, cluster, ledger, advance)
        else:
            media = _read_part(*place, listed, ledger, advance)
    return Corpus("flickr30k-entities", _CREDIT, media, _ROLES)


def _read_on_workers(
    place: tuple[AnnotationFiles, Path, bool],
    listed: _Listed,
    cluster: Cluster,
    ledger: Ledger,
    advance: Callable[[int], None],
) -> list[Media]:
    """One part for each worker, as each part has to open the archive."""
    count = cluster.local_workers
    firsts = (listed[len(listed) * number // count][0] for number in range(count))
    # An id that is listed twice goes to one part, where the repeat is noticed.
    starts = [bisect_left(listed, first, key=itemgetter(0)) for first in firsts]
    parts = [listed[start:end] for start, end in pairwise([*starts, len(listed)])]
    calls = ((*place, part) for part in parts)
    results = {}
    for position, result in cluster.map(_pickled_part, calls):
        results[position] = pickle.loads(result)
        advance(len(parts[position]))
    media = []
    for _, (its_media, its_ledger) in sorted(results.items()):
        media += its_media
        ledger.absorb(its_ledger)
    return sorted(media, key=lambda record: natural_order(record.id))


@rare_collections()
def _pickled_part(files: AnnotationFiles, folder: Path, with_boxes: bool, listed: _Listed) -> bytes:
    """Dask would pickle it with the cycle collector running, which takes several times as long."""
    ledger = Ledger()
    return pickle.dumps((_read_part(files, folder, with_boxes, listed, ledger), ledger))


@rare_collections()
def _read_part(
    files: AnnotationFiles,
    folder: Path,
    with_boxes: bool,
    listed: _Listed,
    ledger: Ledger,
    advance: Callable[[int], None] = lambda _: None,
) -> list[Media]:
    collector = Collector(ledger)
    with files:
        for start in range(0, len(listed), _IMAGES_AT_ONCE):
            batch = listed[start : start + _IMAGES_AT_ONCE]
            contents = [_contents(files, *image, with_boxes) for image in batch]
            for (image_id, split), found in zip(batch, contents, strict=True):
                if isinstance(found, _Contents):
                    _add_image(image_id, split, folder, found, collector)
                else:
                    collector.bad_media(image_id, found)
            advance(len(batch))
    return collector.sorted_media()


def image_folder(source: Path, options: ReadOptions) -> Path:
    usual = ((options.images or source) / name for name in _IMAGE_FOLDERS)
    return first_folder(usual, options.images or source / _IMAGE_FOLDERS[0])


def _contents(
    files: AnnotationFiles, image_id: str, split: str, with_boxes: bool
) -> _Contents | str:
    """What the image's files hold, or why they cannot be read."""
    if not _IMAGE_ID.fullmatch(image_id):
        return f"{split}.txt lists it, but it is not an image id"
    try:
        sentences = files.text(f"Sentences/{image_id}.txt")
        xml = files.read(f"Annotations/{image_id}.xml") if with_boxes else b"<annotation/>"
    except PrimError as error:
        return str(error).replace(str(files.root), "the source")
    return _Contents(sentences, xml)


def _add_image(
    image_id: str, split: str, folder: Path, contents: _Contents, collector: Collector
) -> None:
    try:
        annotation = ElementTree.fromstring(contents.xml)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        collector.bad_media(image_id, f"Annotations/{image_id}.xml is not valid XML: {error}")
        return

    size = _size(annotation, "width"), _size(annotation, "height")
    media = collector.add_media(image_id, split, folder, f"{image_id}.jpg", size)
    # Captions count from 1, as in the corpus's own list of unrelated captions.
    for number, line in enumerate(filter(str.strip, lines(contents.sentences)), start=1):
        collector.add_text(media, image_id, number, _without_markup(line))
    # A box counts once, even if it belongs to several coreference chains.
    corners = [value for box in annotation.iter("bndbox") for value in _corners(box)]
    collector.add_numbered_boxes(media, image_id, corners)


def _size(annotation: ElementTree.Element, side: str) -> str | None:
    """What `findtext("size/width")` gives, but a path is searched far more slowly."""
    for size in annotation.findall("size"):
        if (text := size.findtext(side)) is not None:
            return text
    return None


def _without_markup(line: str) -> str:
    # The search is quadratic in brackets that never close, and such a line is dropped anyway.
    if len(line) > 4 * MAX_TEXT_CHARACTERS:
        return line
    return "".join(_PHRASE.split(line)).strip().lstrip("\ufeff")


def _corners(box: ElementTree.Element) -> Sequence[object]:
    """Convert a box from the corpus's convention: pixels count from 1, with both ends included."""
    text = box.findtext
    x1, y1, x2, y2 = text("xmin", ""), text("ymin", ""), text("xmax", ""), text("ymax", "")
    try:
        return float(x1) - 1, float(y1) - 1, float(x2), float(y2)
    except ValueError:
        return x1, y1, x2, y2
