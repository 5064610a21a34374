"""What every kind of layer is made with: the dataset's records and files, and its writers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from primprep.engine.ledger import MISSING, Ledger
from primprep.engine.results import Address, read_rows
from primprep.engine.runner import Engine
from primprep.recipes.base.files import OpenedFiles
from primprep.recipes.layers.stored import StoredMedia
from primprep.settings import LayerSettings
from primprep.sources.corpus import Media, drop_media
from primprep.sources.files.media import CAPTIONED_IMAGES
from primprep.stages.videos import Clips
from primprep.writing.layer_samples import Content, write_layer_shard
from primschema import Dataset, PrimError
from primschema._shared.console import progress
from primschema._shared.spelling import as_flags
from primschema.layers.writer import LayerSample, Written
from primschema.manifest import FileRecord, LayerRecord, LayerShard

_NAMES_SHOWN = 3
_FEW_SAMPLES = 1000


class Source(NamedTuple):
    """What a layer can ask of the corpus that the dataset was built from."""

    files: Callable[[], Mapping[str, Path]]
    """The images or videos that are present, by media id."""
    records: Callable[[], list[Media] | None]
    """The corpus's records, with their boxes' names. None if no corpus was given."""


class LayerJob:
    """The making of one layer, in `folder`.

    Attributes:
        written: The layer's files, once they are written.
    """

    def __init__(
        self,
        dataset: Dataset,
        folder: Path,
        settings: LayerSettings,
        engine: Engine,
        source: Source,
    ) -> None:
        self.dataset, self.folder, self.settings, self.engine = dataset, folder, settings, engine
        self.stored = StoredMedia.of(dataset)
        self.ledger = Ledger()
        self.ledger.read("media", len(self.stored.records))
        self.files = OpenedFiles(settings, engine, self.ledger, warnings=[])
        self.written: dict[str, FileRecord] = {}
        self.source = source

    @property
    def has_videos(self) -> bool:
        return self.dataset.task.medium == "video"

    def open_files(self) -> list[Media]:
        """The records whose files are sound, with their boxes in those files' pixels."""
        media = self._with_paths()
        if self.has_videos:
            media = self.files.with_videos(media, None)
        else:
            media = self.files.with_images(media, CAPTIONED_IMAGES)
        self.ledger.enforce_budget(self.settings.drop_budget)

        digests, opened = self.stored.file_digests, self.files.opened
        changed = [f.path for id_, f in opened.items() if digests.get(id_, f.digest) != f.digest]
        if changed and not self.settings.accept_changed:
            raise PrimError(
                f"{len(changed):,} of {len(opened):,} files differ from those that the dataset was "
                f"built from, such as {changed[0]}. Restore them, or pass `accept_changed=True` if "
                "they are copies of the same pictures."
            )
        if changed:
            self.files.warnings.append(
                f"{len(changed):,} of its files differ from those that the dataset was built from."
            )
        return media

    def _with_paths(self) -> list[Media]:
        records, paths = self.stored.records, self.source.files()
        medium = self.dataset.task.medium
        if not paths:
            raise PrimError(
                f"This layer is made from the dataset's {medium}s. Name their corpus with "
                f"`source=`, or their folder with `{medium}s=`."
            )
        absent = [record.file or record.id for record in records.values() if record.id not in paths]
        if absent and not self.settings.skip_missing:
            raise PrimError(
                f"{len(absent):,} of the dataset's {len(records):,} {medium}s are missing, such as "
                f"{', '.join(absent[:_NAMES_SHOWN])}. Restore them, or record them as missing "
                "with `skip_missing=True`."
            )
        self.ledger.exclude("media", MISSING, len(absent))
        return [
            replace(record, folder=path.parent, file=path.name)
            for record in records.values()
            if (path := paths.get(record.id)) and (path := path.absolute())
        ]

    def clips(self, media: list[Media]) -> dict[str, Clips]:
        """Each video, cut into as many clips as the dataset has rows for it."""
        videos, counts = self.files.videos, self.stored.row_counts
        return {m.id: Clips(videos[m.id], m.duration, counts[m.id]) for m in media if m.duration}

    def without_damaged(self, decoded: Mapping[str, Address]) -> dict[str, Address]:
        """Damage inside a video shows only when it is decoded."""
        sound = {}
        for media_id, row in zip(decoded, read_rows(decoded.values(), "fault"), strict=True):
            if row["fault"]:
                drop_media(self.ledger, self.stored.records[media_id], row["fault"])
            else:
                sound[media_id] = decoded[media_id]
        return sound

    def write_tars(self, name: str, contents: Mapping[str, Content], **fields: Any) -> LayerRecord:
        """Write a sample for each of the dataset's. One with no content is marked as missing."""
        self.require_enough(contents.keys())
        dropped, repaired = self._reasons("dropped"), self._reasons("repaired")

        def plan(key: str, media_id: str) -> tuple[LayerSample, Content | None]:
            reason = None if media_id in contents else dropped.get(media_id, "it was not found")
            sample = LayerSample(key, media_id, {}, reason, repaired.get(media_id))
            return sample, contents.get(media_id)

        shards = self.stored.shards
        calls = (
            (self.folder, name, split, number, [plan(*each) for each in media_ids.items()])
            for split, number, _, media_ids in shards
        )
        inline = len(contents) <= _FEW_SAMPLES
        parts: dict[int, Written] = {}
        with progress("shards", len(shards)) as advance:
            for place, part in self.engine.cluster.map(write_layer_shard, calls, run_inline=inline):
                parts[place] = part
                advance(1)
        return self.describe([parts[place] for place in sorted(parts)], len(contents), **fields)

    def require_enough(self, media_ids: Iterable[str]) -> None:
        self.ledger.enforce_budget(self.settings.drop_budget)
        if not any(True for _ in media_ids):
            raise PrimError(f"The layer would be empty ({self.ledger.summary('media')}).")

    def describe(self, parts: list[Written], media_count: int, **fields: Any) -> LayerRecord:
        """`parts` has one for each of the dataset's shards, in their order."""
        splits: dict[str, list[LayerShard]] = {split: [] for split in self.dataset.splits}
        for shard, (part, files) in zip(self.stored.shards, parts, strict=True):
            splits[shard.split].append(part)
            self.written |= files
        warnings, total = self.files.warnings, len(self.stored.records)
        if missing := total - media_count:
            medium = self.dataset.task.medium
            warnings.append(f"It lacks {missing:,} of the dataset's {total:,} {medium}s.")
        return LayerRecord(
            shards_digest=self.dataset.manifest.shards_digest,
            splits=splits,
            missing=missing,
            warnings=warnings,
            **fields,
        )

    def _reasons(self, action: str) -> dict[str, str]:
        rejects = self.ledger.rejects().to_pylist()
        return {
            reject["record_id"]: as_flags(reject["reason"])
            for reject in rejects
            if (reject["kind"], reject["action"]) == ("media", action)
        }
