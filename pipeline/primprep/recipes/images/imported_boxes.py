"""Give an image one box for each row of its imported features."""

from dataclasses import replace

from primprep.engine.ledger import Ledger
from primprep.sources.boxes import with_boxes
from primprep.sources.corpus import Box, Boxes, Media, drop_media
from primprep.stages.feature_import import Import


def with_imported_boxes(imported: Import, ledger: Ledger) -> Media | None:
    """The media with a box for each feature row, whose id is that row; None if it has none."""
    media = imported.media
    if imported.boxes is None:
        if len(media.boxes) == imported.rows:
            return numbered_from(0, media)
        reason = (
            f"{imported.rows} feature rows with no boxes, and {len(media.boxes)} annotated boxes"
        )
        drop_media(ledger, media, reason)
        return None
    rows = enumerate(imported.boxes.tolist())
    boxes = [Box(str(row), (x1, y1, x2, y2)) for row, (x1, y1, x2, y2) in rows if x2 or y2]
    ledger.read("box", imported.rows - len(boxes))
    ledger.exclude("box", "padding", imported.rows - len(boxes))
    return with_boxes(replace(media, size=imported.size or media.size), boxes, ledger)


def numbered_from(first_row: int, media: Media) -> Media:
    rows = enumerate(media.boxes, first_row)
    return replace(media, boxes=Boxes(box._replace(id=str(row)) for row, box in rows))
