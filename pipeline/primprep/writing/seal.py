"""Finish a dataset: its rejects, its card and, last of all, the manifest that lists them."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from primprep.engine.ledger import Ledger
from primprep.writing.card import dataset_card
from primschema._shared.spelling import as_flags
from primschema.manifest import CARD_NAME, MANIFEST_NAME, REJECTS_NAME, FileRecord, Manifest
from primschema.tables import REJECTS
from primschema.writer import seal


def write_rejects(folder: Path, ledger: Ledger) -> dict[str, FileRecord]:
    rejects = [row | {"reason": as_flags(row["reason"])} for row in ledger.rejects().to_pylist()]
    pq.write_table(pa.Table.from_pylist(rejects, REJECTS), folder / REJECTS_NAME)
    return {REJECTS_NAME: seal(folder / REJECTS_NAME)}


def seal_dataset(folder: Path, manifest: Manifest) -> Manifest:
    # A dataset names settings as the commands do, whether a command or a function built it.
    manifest = manifest.model_copy(update={"warnings": list(map(as_flags, manifest.warnings))})
    (folder / CARD_NAME).write_bytes(dataset_card(manifest).encode())
    files = manifest.files | {CARD_NAME: seal(folder / CARD_NAME)}
    manifest = manifest.model_copy(update={"files": dict(sorted(files.items()))})
    (folder / MANIFEST_NAME).write_bytes(manifest.to_json().encode())
    seal(folder / MANIFEST_NAME)
    return manifest
