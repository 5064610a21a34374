"""Write which images or videos are in which split, by their ids alone."""

from collections.abc import Iterator
from pathlib import Path

from primprep.settings import ExportSplitSettings
from primprep.splits.exported import ExportedSplit, SplitIds, count_and_digest
from primschema import Dataset, PrimError
from primschema._shared.files import atomic_path


def export_split(settings: ExportSplitSettings) -> ExportedSplit:
    dataset = Dataset(settings.dataset)
    if settings.out.resolve().is_relative_to(Path(dataset.root).resolve()):
        raise PrimError(f"`out=` {settings.out} lies inside the dataset. Name a file elsewhere.")
    manifest = dataset.manifest
    exported = ExportedSplit.model_validate(
        {
            "split_format": 1,
            "task": manifest.task,
            "corpus": manifest.corpus,
            "seed": manifest.settings.get("seed", 0),
            "parser": manifest.settings.get("parser"),
            "heldout_pairs": _keys(manifest.settings.get("heldout_pairs")),
            "val_pairs": _keys(manifest.settings.get("val_pairs")),
            "cautious": manifest.settings.get("cautious", False),
            "synonyms": manifest.settings.get("synonym_lists"),
            "splits": {split: _ids(dataset, split) for split in manifest.splits},
        }
    )
    with atomic_path(settings.out) as partial:
        text = exported.model_dump_json(indent=1, exclude_defaults=True)
        partial.write_bytes(f"{text}\n".encode())
    return exported


def _keys(table: object) -> list[str]:
    return list(table) if isinstance(table, dict) else []


def _ids(dataset: Dataset, split: str) -> SplitIds:
    has_pairs = "heldout_pairs" in dataset.manifest.settings
    columns = ["media_id", "text_id", *(["modifier", "noun", "kind"] if has_pairs else [])]
    table = dataset.items(split, columns)

    def rows() -> Iterator[tuple[str, ...]]:
        for batch in table.to_batches():
            yield from zip(*(batch[name].to_pylist() for name in columns), strict=True)

    texts: dict[str, list[str]] = {}
    for media_id, text_id, *_ in () if has_pairs else rows():
        texts.setdefault(media_id, []).append(text_id)
    count, digest = count_and_digest(rows())
    media = table["media_id"].unique().to_pylist()
    return SplitIds(media=media, texts=texts or None, items=count, items_digest=digest)
