"""Flickr30k Entities: Sentences/<id>.txt, Annotations/<id>.xml and the three lists of ids."""

import re
from pathlib import Path
from xml.etree import ElementTree

from primprep.engine.ledger import Ledger
from primprep.sources.collector import Collector
from primprep.sources.corpus import MAX_TEXT_CHARACTERS, Corpus, ReadOptions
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
_PHRASE = re.compile(r"\[/EN#\S+\s([^\]]*)\]")


def recognises(source: Path) -> bool:
    with AnnotationFiles(source) as files:
        return files.has_folder("Sentences")


def read(source: Path, ledger: Ledger, options: ReadOptions) -> Corpus:
    collector = Collector(ledger)
    folder = image_folder(source, options)
    with AnnotationFiles(source) as files:
        listed = [(name, split) for split in _ROLES for name in files.text(f"{split}.txt").split()]
        for split in sorted(_ROLES.keys() - {split for _, split in listed}):
            warn(f"{files.origin(f'{split}.txt')} lists no images.")
        with progress("annotations", len(listed)) as advance:
            for name, split in listed:
                image_id = name.removesuffix(".jpg")
                _read_image(files, image_id, split, folder, collector, options.boxes != "skip")
                advance(1)
    return Corpus("flickr30k-entities", _CREDIT, collector.sorted_media(), _ROLES)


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
