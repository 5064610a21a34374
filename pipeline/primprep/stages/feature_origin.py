"""Check that imported features are the image embeddings of the model that `features_model=` names.

A model's image embeddings all point in a similar direction, whatever the pictures show. Another
model's are nearly orthogonal to it. A few generated pictures are enough to find that direction.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from PIL import Image

from primprep.engine.arrays import MatrixReader, matrix_columns, unit_rows
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.stages.feature_import import Import
from primprep.vision.clip import ClipBackend
from primprep.vision.regions import Embedder
from primschema.errors import PrimError

# docs/results.md has the cosines that CLIP's, SigLIP's and foreign rows reach.
_MIN_COSINE = 0.25
_MAX_OUTLIER_SHARE = 0.05
_MEDIA_CHECKED = 2000
_PICTURE_SIDES = (1, 2, 3, 4, 6, 8, 16, 64)


def require_width(width: int, model: ClipBackend) -> None:
    if width != model.width:
        raise PrimError(
            f"`features=` has rows of width {width}, but {model.record.name} embeds pictures in "
            f"{model.width}. Name the model that made them, or leave out `features_model=`."
        )


def check_origin(imports: Sequence[Import], model: ClipBackend, engine: Engine) -> list[str]:
    """Refuse rows of the wrong width. Return a warning if they point the wrong way."""
    if not imports:
        return []
    read = MatrixReader()
    require_width(read(imports[0].features).shape[1], model)
    stage: Stage[int] = Stage("reference-pictures", 1, _embed_generated, str, 64, model)
    drawn = engine.run(stage, _PICTURE_SIDES)
    axis = unit_rows(sum(read(drawn.address(side)) for side in _PICTURE_SIDES))[0]

    checked = imports[:: -(-len(imports) // _MEDIA_CHECKED)]
    cosines = np.array([(unit_rows(read(each.features)) @ axis).max() for each in checked])
    if (outliers := cosines < _MIN_COSINE).mean() <= _MAX_OUTLIER_SHARE:
        return []
    return [
        f"`features=` does not look like the image embeddings of {model.record.name}: of "
        f"{len(checked):,} media checked, {outliers.sum():,} are far from any picture that it "
        f"embeds, such as {checked[int(outliers.argmax())].media.id}. If they are another "
        "model's, or were centred or projected, their similarities to its texts mean nothing."
    ]


def _embed_generated(sides: list[int], model: Embedder) -> pa.Table:
    """Embed blurred grids of random colours, with `sides` cells along each side."""
    squares = (np.random.default_rng(n).integers(0, 256, (n, n, 3), np.uint8) for n in sides)
    rows = model.embed_pictures(Image.fromarray(square).resize((256, 256)) for square in squares)
    return pa.table(matrix_columns(list(rows[:, None])))
