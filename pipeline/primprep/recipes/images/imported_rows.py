"""Fit imported features to an image's sample: the whole image, then a row for each box."""

from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from primprep.engine.ledger import Ledger
from primprep.recipes.images.imported_boxes import numbered_from, with_imported_boxes
from primprep.sources.boxes import check_boxes
from primprep.sources.corpus import Boxes, Media, drop_media
from primprep.stages.feature_import import Import
from primprep.writing.feature_rows import FeatureRows
from primschema.errors import PrimError

# What the rows of an import with no boxes of its own can be. The manifest records the name.
_WHOLE_AND_BOXES = "the whole image, then the annotated boxes"
_BOXES = "the annotated boxes"
_WHOLE = "the whole image"
_OWN_BOXES = "its own boxes"
# Detectors differ on whether a box includes its last pixel.
_EDGE_PIXELS = 1.5


class FittedImport(NamedTuple):
    media: list[Media]
    """With sound boxes only."""
    features: dict[str, FeatureRows]
    layout: str


def fit_import(imports: list[Import], ledger: Ledger) -> FittedImport:
    fitted = FittedImport([], {}, _choose_layout(imports))
    for imported in imports:
        if fault := _misfit(imported, fitted.layout):
            drop_media(ledger, imported.media, fault)
            continue
        media, has_whole = _numbered(imported, fitted.layout, ledger)
        media = check_boxes(media, ledger)
        kept = [0] * has_whole + list(map(int, media.boxes.ids))
        if not kept:
            drop_media(ledger, media, "none of its feature rows has a sound box")
            continue
        some = kept if len(kept) < imported.rows else None
        fitted.media.append(media)
        fitted.features[media.id] = FeatureRows(imported.features, some, not has_whole)
    return fitted


def _choose_layout(imports: list[Import]) -> str:
    """One layout for all images. If each had its own, a missing row would go unnoticed."""
    votes = Counter(layout for imported in imports for layout in _layouts(imported))
    ranked = sorted((_OWN_BOXES, _WHOLE_AND_BOXES, _BOXES, _WHOLE), key=lambda name: -votes[name])
    if imports and 2 * votes[ranked[0]] < len(imports):
        odd = next(imported for imported in imports if ranked[0] not in _layouts(imported))
        raise PrimError(
            f"`features=` does not fit the source: {odd.media.id} has {_describe(odd)}. Save the "
            "boxes with the features, or give each image a row for the whole of it, a row for "
            "each annotated box, or both, in that order."
        )
    if ranked[0] == _BOXES and votes[_BOXES] == votes[_WHOLE]:
        raise PrimError(
            "`features=` has one row for each image, which could be of the whole image or of its "
            "one annotated box. Save the boxes with the features."
        )
    return ranked[0]


def _layouts(imported: Import) -> list[str]:
    if imported.boxes is not None:
        return [_OWN_BOXES]
    count = len(imported.media.boxes)
    rows = {_WHOLE_AND_BOXES: count + 1, _BOXES: count, _WHOLE: 1}
    return [layout for layout in rows if rows[layout] == imported.rows]


def _describe(imported: Import) -> str:
    if imported.boxes is not None:
        return f"{imported.rows} feature rows with boxes"
    return f"{imported.rows} feature rows with no boxes, and {len(imported.media.boxes)} annotated"


def _misfit(imported: Import, layout: str) -> str | None:
    if layout not in _layouts(imported):
        return f"{_describe(imported)}, where the import's rows are otherwise of {layout}"
    if not imported.any_size:
        return "neither its annotation nor its features give its width and height; see --images"
    return None


def _numbered(imported: Import, layout: str, ledger: Ledger) -> tuple[Media, bool]:
    """The media with each box's row as its id, and whether row 0 is the whole image instead."""
    if layout == _OWN_BOXES:
        media = with_imported_boxes(imported, ledger)
        assert media
        if not _starts_with_the_whole_image(media):
            return media, False
        ledger.exclude("box", "the whole image")
        return replace(media, boxes=Boxes(islice(media.boxes, 1, None))), True
    media = replace(imported.media, size=imported.any_size)
    if layout == _WHOLE:
        ledger.exclude("box", "no features", len(media.boxes))
        return replace(media, boxes=Boxes()), True
    has_whole = layout == _WHOLE_AND_BOXES
    return numbered_from(int(has_whole), media), has_whole


def _starts_with_the_whole_image(media: Media) -> bool:
    assert media.size
    edges = zip(media.boxes.corners, (0, 0, *media.size), strict=False)
    return media.boxes.ids[:1] == ["0"] and all(abs(a - b) <= _EDGE_PIXELS for a, b in edges)
