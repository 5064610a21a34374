"""Export every split of a dataset into a folder, which appears whole or not at all."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from primprep.export.open_clip_tars import tar_pattern, write_split
from primprep.export.record import RECORD_NAME, ExportRecord, SplitCounts, files_of_export
from primprep.export.samples import captioned_pictures
from primprep.settings import ExportSettings
from primschema import Dataset, PrimError
from primschema._shared.console import progress, warn
from primschema._shared.files import atomic_path
from primschema._shared.folders import FolderKind, replacing_folder
from primschema._shared.text import counted, printable
from primschema.layers import Layer
from primschema.manifest import media_table_name
from primschema.negatives.reader import find_negatives, negative_layers
from primschema.writer import seal

_EXPORT = FolderKind("export", "an earlier export", files_of_export)


class Export(NamedTuple):
    """An export that has been written.

    Attributes:
        out: Its folder.
        splits: Each split's `samples`, `images`, `tars`, `missing_images` and `missing_captions`.
        warnings: What it lacks.
    """

    out: Path
    splits: dict[str, SplitCounts]
    warnings: list[str]

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} {split.samples:,}" for name, split in self.splits.items())
        total = sum(split.samples for split in self.splits.values())
        return printable(f"<Export at {self.out}: {counted(total, 'sample')} ({sizes})>")

    def tars(self, split: str) -> str:
        """A split's tars, as open_clip takes them for its training or validation data."""
        if split not in self.splits or not self.splits[split].tars:
            raise PrimError(f"{self.out} has no samples of {split!r}.")
        return tar_pattern(self.out / split, self.splits[split].tars)


def export_dataset(settings: ExportSettings) -> Export:
    dataset = Dataset(settings.dataset)
    layer = _layer_of_images(dataset, settings.layer)
    has_negatives = settings.negatives or negative_layers(dataset)
    negatives = find_negatives(dataset, settings.negatives) if has_negatives else None
    if settings.out.resolve().is_relative_to(Path(dataset.root).resolve()):
        raise PrimError(f"`out=` {settings.out} lies inside the dataset. Name a folder elsewhere.")
    with replacing_folder(settings.out, _EXPORT) as folder:
        splits = {
            split: _export_split(folder, layer, negatives, split, settings.shard_size)
            for split in dataset.splits
        }
        written = sorted(path for path in folder.rglob("*") if path.is_file())
        record = ExportRecord(
            to=settings.to,
            dataset=dataset.manifest.name,
            shards_digest=dataset.manifest.shards_digest,
            layer=layer.name,
            negatives=negatives.name if negatives else None,
            credit=dataset.manifest.credit,
            splits=splits,
            warnings=list(_warnings(dataset, splits)),
            files={path.relative_to(folder).as_posix(): seal(path) for path in written},
        )
        with atomic_path(folder / RECORD_NAME) as partial:
            partial.write_bytes(f"{record.model_dump_json(indent=2)}\n".encode())
    for warning in record.warnings:
        warn(warning)
    return Export(settings.out, splits, record.warnings)


def _layer_of_images(dataset: Dataset, name: str) -> Layer:
    if dataset.task.medium != "image":
        raise PrimError(f"open_clip trains on images, and {dataset.root} is a dataset of videos.")
    names = [each for each, layer in dataset.manifest.layers.items() if layer.kind == "images"]
    if not names:
        raise PrimError(
            f"{dataset.root} holds no pictures. Add them first, with `primprep.add_layer` or "
            "`primprep add images`, giving the corpus as `source=`."
        )
    if name not in names:
        raise PrimError(
            f"{dataset.root} has no layer of images called {name!r}. Choose from "
            f"{', '.join(names)} with `layer=`."
        )
    return dataset.layer(name)


def _export_split(
    folder: Path, layer: Layer, negatives: Layer | None, split: str, shard_size: int
) -> SplitCounts:
    samples = captioned_pictures(layer, split, negatives)
    with progress(split, len(samples.captions)) as advance:
        tars = write_split(folder / split, layer, samples, shard_size, advance)
    return SplitCounts(
        samples=len(samples.captions),
        images=len(samples.captions["picture"].unique()),
        tars=tars,
        missing_images=samples.missing_images,
        missing_captions=samples.missing_captions,
    )


def _warnings(dataset: Dataset, splits: Mapping[str, SplitCounts]) -> Iterator[str]:
    for name, split in splits.items():
        if split.missing_images:
            yield (
                f"The layer lacks {counted(split.missing_images, 'image')} of {name}, so the "
                f"export lacks {counted(split.missing_captions, 'caption')}."
            )
    if not all(media_table_name(split) in dataset.manifest.files for split in splits):
        yield (
            "The dataset is from an earlier release, which kept only the texts that gave an item. "
            "Build it again to export the others too."
        )
