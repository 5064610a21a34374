"""Check the features that a user already has, and copy them into the cache."""

from collections import Counter
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from primprep.engine.arrays import matrix_columns
from primprep.engine.ledger import MISSING, Ledger
from primprep.engine.results import Address, read_rows
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primprep.sources.corpus import Media, drop_media, exclude_media
from primprep.sources.features import FeatureFault, FeatureRef, FeatureStore
from primprep.sources.features.members import rows_before_padding
from primschema.errors import PrimError

_DETAILS = pa.schema(
    [
        ("boxes", pa.list_(pa.list_(pa.float32()))),
        ("size", pa.list_(pa.int32())),
        ("fault", pa.string()),
    ]
)
_NAMES_SHOWN = 3


class Import(NamedTuple):
    """One image's or video's imported features."""

    media: Media
    features: Address
    rows: int
    boxes: NDArray[np.float32] | None
    size: tuple[int, int] | None

    @property
    def any_size(self) -> tuple[int, int] | None:
        """The image's size by its annotation, or else by its features."""
        return self.media.size or self.size


def import_stage() -> Stage[FeatureRef]:
    return Stage("features", 3, _import, attrgetter("identity"), 128)


def import_features(
    media: list[Media], store: FeatureStore, engine: Engine, ledger: Ledger, skip_missing: bool
) -> list[Import]:
    """Import each record's features, and drop the records whose features are unusable."""
    matched = match_features(media, store, ledger, skip_missing)
    references = [reference for _, reference in matched]
    results = engine.run(import_stage(), references)

    imports = []
    first_of_width: dict[int, str] = {}
    widths: Counter[int] = Counter()
    addresses = list(map(results.address, references))
    rows = read_rows(addresses, "shape", *_DETAILS.names)
    for (record, _), address, row in zip(matched, addresses, rows, strict=True):
        if row["fault"]:
            drop_media(ledger, record, f"its features: {row['fault']}")
            continue
        count, width = row["shape"]
        widths[width] += 1
        first_of_width.setdefault(width, record.id)
        size = row["size"] and tuple(row["size"])
        boxes = np.array(row["boxes"], np.float32) if row["boxes"] else None
        imports.append(Import(record, address, count, boxes, size))
    if len(widths) > 1:
        found = (
            f"{n:,} of width {w}, such as {first_of_width[w]}" for w, n in widths.most_common()
        )
        raise PrimError(
            f"The entries of `features=` differ in width: {'; '.join(found)}. Each must be "
            "[rows, width], from one model."
        )
    return imports


def match_features(
    media: list[Media], store: FeatureStore, ledger: Ledger, skip_missing: bool
) -> list[tuple[Media, FeatureRef]]:
    """Pair each record with its entry in the store, without reading the entry."""
    found = [(record, store.find(record)) for record in media]
    missing = [record for record, reference in found if reference is None]
    names = ", ".join(record.id for record in missing[:_NAMES_SHOWN])
    if missing and len(missing) == len(media):
        raise PrimError(
            f"Nothing in `features=` matches the source, whose ids are such as {names}. Its own "
            f"are such as {', '.join(store.example_keys)}."
        )
    if missing and not skip_missing:
        raise PrimError(
            f"`features=` lacks {len(missing):,} of the source's {len(media):,} media, such as "
            f"{names}. Add them, or use only those present with `skip_missing=True`."
        )
    for record in missing:
        exclude_media(ledger, record, MISSING)
    return [(record, reference) for record, reference in found if reference is not None]


def _import(references: list[FeatureRef], _: None) -> pa.Table:
    matrices = []
    details: list[dict[str, Any]] = []
    for reference in references:
        try:
            features, boxes, size = reference.read()
        except FeatureFault as fault:
            matrices.append(np.empty((0, 0), np.float16))
            details.append({"fault": str(fault)})
        else:
            # If there are boxes, the recipe finds the padding from them.
            rows = len(features) if boxes is not None else rows_before_padding(features)
            matrices.append(features[: rows or None])
            details.append({"boxes": None if boxes is None else boxes.tolist(), "size": size})
    table = pa.Table.from_pylist(details, _DETAILS)
    for name, column in matrix_columns(matrices).items():
        table = table.append_column(name, column)
    return table
