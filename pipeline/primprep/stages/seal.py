"""Finish a dataset: its rejects, its card and, last of all, the manifest that lists them."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from primprep.stages.card import dataset_card
from primschema.manifest import CARD_NAME, MANIFEST_NAME, REJECTS_NAME, Manifest
from primschema.writer import seal


def seal_dataset(folder: Path, manifest: Manifest, rejects: pa.Table, credit: str) -> Manifest:
    pq.write_table(rejects, folder / REJECTS_NAME)
    (folder / CARD_NAME).write_bytes(dataset_card(manifest, credit).encode())
    files = manifest.files | {name: seal(folder / name) for name in (REJECTS_NAME, CARD_NAME)}
    manifest = manifest.model_copy(update={"files": dict(sorted(files.items()))})
    (folder / MANIFEST_NAME).write_bytes(manifest.to_json().encode())
    seal(folder / MANIFEST_NAME)
    return manifest
