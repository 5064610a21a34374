"""Flickr30k Entities: Sentences/<id>.txt, Annotations/<id>.xml and the three lists of ids."""

import re
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from primprep.engine.cluster import Cluster
from primprep.engine.gc_tuning import rare_collections
from primprep.engine.ledger import Ledger
from primprep.sources.collector import Collector, natural_order
from primprep.sources.corpus import MAX_TEXT_CHARACTERS, Corpus, Media, ReadOptions
from primprep.sources.files import AnnotationFiles, first_folder, lines
from primschema._shared.console import progress, warn
from primschema.errors import PrimError
from primschema.hashing import draw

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
_PHRASE = re.compile(r"\[/EN#\S+\s([^\]]*)\]")
_FEW_IMAGES = 5_000

_Listed = list[tuple[str, str]]  # each image's id and split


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
    with_boxes = options.boxes != "skip"
    place = source, image_folder(source, options), with_boxes
    cluster = options.cluster
    with progress("annotations", len(listed)) as advance:
        # Other machines need not see the annotations, so only local workers read them.
        if cluster and cluster.local_workers > 1 and len(listed) > _FEW_IMAGES:
            media = _read_on_workers(place, listed, cluster, ledger, advance)
        else:
            media, _ = _read_part(*place, listed, ledger, advance)
    return Corpus("flickr30k-entities", _CREDIT, media, _ROLES)


def _read_on_workers(
    place: tuple[Path, Path, bool],
    listed: _Listed,
    cluster: Cluster,
    ledger: Ledger,
    advance: Callable[[int], None],
) -> list[Media]:
    """One part for each worker, as each part has to list the whole archive."""
    parts: list[_Listed] = [[] for _ in range(cluster.local_workers)]
    for image_id, split in listed:
        # An id that is listed twice goes to one part, where the repeat is noticed.
        parts[draw(0, image_id) % len(parts)].append((image_id, split))
    calls = ((*place, part, Ledger()) for part in parts)
    results = {}
    for position, result in cluster.map(_read_part, calls):
        results[position] = result
        advance(len(parts[position]))
    media = []
    for _, (its_media, its_ledger) in sorted(results.items()):
        media += its_media
        ledger.absorb(its_ledger)
    return sorted(media, key=lambda record: natural_order(record.id))


@rare_collections()
def _read_part(
    source: Path,
    folder: Path,
    with_boxes: bool,
    listed: _Listed,
    ledger: Ledger,
    advance: Callable[[int], None] = lambda _: None,
) -> tuple[list[Media], Ledger]:
    collector = Collector(ledger)
    with AnnotationFiles(source) as files:
        for image_id, split in listed:
            _read_image(files, image_id, split, folder, collector, with_boxes)
            advance(1)
    return collector.sorted_media(), ledger


def image_folder(source: Path, options: ReadOptions) -> Path:
    usual = ((options.images or source) / name for name in _IMAGE_FOLDERS)
    return first_folder(usual, options.images or source / _IMAGE_FOLDERS[0])


def _read_image(
    files: AnnotationFiles,
    image_id: str,
    split: str,
    folder: Path,
    collector: Collector,
    with_boxes: bool,
) -> None:
    if not re.fullmatch(r"[\w-]+", image_id):
        collector.bad_media(image_id, f"{split}.txt lists it, but it is not an image id")
        return
    try:
        sentences = files.text(f"Sentences/{image_id}.txt")
        xml = files.read(f"Annotations/{image_id}.xml") if with_boxes else b"<annotation/>"
        annotation = ElementTree.fromstring(xml)
    except PrimError as error:
        collector.bad_media(image_id, str(error).replace(str(files.root), "the source"))
        return
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        collector.bad_media(image_id, f"Annotations/{image_id}.xml is not valid XML: {error}")
        return

    size = annotation.findtext("size/width"), annotation.findtext("size/height")
    media = collector.add_media(image_id, split, folder, f"{image_id}.jpg", size)
    # Captions count from 1, as in the corpus's own list of unrelated captions.
    for number, line in enumerate(filter(str.strip, lines(sentences)), start=1):
        collector.add_text(media, image_id, number, _without_markup(line))
    # A box counts once, even if it belongs to several coreference chains.
    for number, box in enumerate(annotation.iter("bndbox"), start=1):
        collector.add_box(media, image_id, number, _corners(box))


def _without_markup(line: str) -> str:
    # The search is quadratic in brackets that never close, and such a line is dropped anyway.
    if len(line) > 4 * MAX_TEXT_CHARACTERS:
        return line
    return "".join(_PHRASE.split(line)).strip().lstrip("\ufeff")


def _corners(box: ElementTree.Element) -> list[object]:
    """Convert a box from the corpus's convention: pixels count from 1, with both ends included."""
    values = [box.findtext(name, "") for name in ("xmin", "ymin", "xmax", "ymax")]
    try:
        x1, y1, x2, y2 = map(float, values)
    except ValueError:
        return list(values)
    return [x1 - 1, y1 - 1, x2, y2]
