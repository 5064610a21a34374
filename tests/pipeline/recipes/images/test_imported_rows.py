from pathlib import Path

import numpy as np
import pytest

from primprep.engine.ledger import Ledger
from primprep.recipes.images.imported_rows import fit_import
from primprep.sources.boxes import box_rows
from primprep.sources.corpus import Box, Boxes, Media
from primprep.stages.feature_import import Import
from primschema import PrimError

WHOLE, A, B, EMPTY = [0, 0, 60, 40], [1, 1, 9, 9], [2, 2, 30, 30], [5, 5, 5, 9]


def imported(rows, annotated=(A, B), own=None, size=(60, 40), media_id="a"):
    """Row r holds 10 (r + 1). The matrix stands in for its own address."""
    boxes = Boxes(Box(f"box{number}", corners) for number, corners in enumerate(annotated))
    media = Media(media_id, "train", Path(), None, size, boxes=boxes)
    matrix = 10 * np.arange(1, rows + 1, dtype=np.float16)[:, None]
    return Import(media, matrix, rows, own and np.float32(own), None)


def fit(*imports):
    ledger = Ledger()
    ledger.read("media", len(imports))
    ledger.read("box", sum(len(each.media.boxes) for each in imports))
    media, features, _ = fit_import(list(imports), ledger)
    ledger.close({"media": len(media), "text": 0, "box": sum(len(m.boxes) for m in media)})
    return {
        m.id: list(
            zip(
                features[m.id].read(lambda matrix: matrix)[:, 0].tolist(),
                box_rows(m, whole_image=True).tolist(),
                strict=True,
            )
        )
        for m in media
    }


@pytest.mark.parametrize(
    ("given", "rows"),
    [
        (imported(3), [(10, WHOLE), (20, A), (30, B)]),
        (imported(2), [(15, WHOLE), (10, A), (20, B)]),
        (imported(1), [(10, WHOLE)]),
        (imported(1, annotated=[]), [(10, WHOLE)]),
        (imported(4, annotated=[A, EMPTY, B]), [(10, WHOLE), (20, A), (40, B)]),
        (imported(3, annotated=[EMPTY, A, B]), [(25, WHOLE), (20, A), (30, B)]),
        (imported(2, own=[B, A]), [(15, WHOLE), (10, B), (20, A)]),
        (imported(2, own=[[0, 0, 59, 39], B]), [(10, WHOLE), (20, B)]),
        (imported(3, own=[B, WHOLE, [0, 0, 0, 0]]), [(15, WHOLE), (10, B), (20, WHOLE)]),
    ],
)
def test_each_row_keeps_its_box(given, rows):
    assert fit(given) == {"a": rows}


def test_a_missing_row_does_not_pass_for_another_layout():
    imports = [imported(rows, media_id=name) for name, rows in zip("abc", (3, 2, 3), strict=True)]
    assert list(fit(*imports)) == ["a", "c"]


def test_an_image_needs_a_size_and_a_sound_row():
    assert fit(imported(3, size=None)) == fit(imported(1, own=[EMPTY])) == {}


@pytest.mark.parametrize(
    ("given", "message"),
    [(imported(36), "a has 36 feature rows with no boxes"), (imported(1, [A]), "could be of")],
)
def test_rows_that_fit_no_layout_or_two_are_refused(given, message):
    with pytest.raises(PrimError, match=message):
        fit(given)
