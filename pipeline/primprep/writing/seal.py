"""Finish a dataset: its rejects, its card and, last of all, the manifest that lists them."""

from pathlib import Path

import pyarrow.parquet as pq

from primprep.engine.ledger import Ledger
from primprep.writing.card import dataset_card
from primschema.manifest import CARD_NAME, MANIFEST_NAME, REJECTS_NAME, FileRecord, Manifest
from primschema.writer import seal


def write_rejects(folder: Path, ledger: Ledger) -> dict[str, FileRecord]:
    pq.write_table(ledger.rejects(), folder / REJECTS_NAME)
    return {REJECTS_NAME: seal(folder / REJECTS_NAME)}


def seal_dataset(folder: Path, manifest: Manifest) -> Manifest:
    (folder / CARD_NAME).write_bytes(dataset_card(manifest).encode())
    files = manifest.files | {CARD_NAME: seal(folder / CARD_NAME)}
    manifest = manifest.model_copy(update={"files": dict(sorted(files.items()))})
    (folder / MANIFEST_NAME).write_bytes(manifest.to_json().encode())
    seal(folder / MANIFEST_NAME)
    return manifest
