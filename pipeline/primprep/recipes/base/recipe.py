"""The steps that every build takes. A dry run takes the same ones, but opens no file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from primprep.engine.backend import Backend
from primprep.engine.cache import default_cache
from primprep.engine.gc_tuning import rare_collections
from primprep.engine.ledger import Ledger
from primprep.engine.output import replacing_dataset
from primprep.engine.runner import Engine
from primprep.parts.part import split_name
from primprep.recipes.base.built import BuiltDataset
from primprep.recipes.base.dry_run import DryRun
from primprep.recipes.base.engine import new_engine
from primprep.recipes.base.estimate import Estimate
from primprep.recipes.base.files import Files, ListedFiles, OpenedFiles
from primprep.recipes.base.parts import UserParts, apply_filter
from primprep.recipes.base.revision import Revision
from primprep.sample import cached_sample
from primprep.settings import DatasetSettings
from primprep.sources import read_corpus, read_with, recognise
from primprep.sources.corpus import Corpus, Media, ReadOptions
from primprep.sources.files.media import warn_of_outside_files
from primprep.stages.records import filter_stage, text_rows
from primprep.tasks import Task
from primprep.writing.extra_columns import ExtraColumns
from primprep.writing.media_tables import write_media_tables
from primprep.writing.seal import seal_dataset, write_rejects
from primprep.writing.shards import Member, ShardPlan, write_splits
from primschema import Dataset
from primschema._shared.console import say, warn
from primschema._shared.files import refuse_url
from primschema.errors import PrimError
from primschema.manifest import (
    MANIFEST_NAME,
    FileRecord,
    Manifest,
    ModelRecord,
    RecordKind,
    SplitRecord,
)

if TYPE_CHECKING:
    from primprep.recipes.layers.maker import LayerMaker

RecipeSettings = TypeVar("RecipeSettings", bound=DatasetSettings)

_SAMPLE_PARTS = {"captions": "coco", "vqa": "clevr", "tvg": "charades"}


class Recipe(ABC, Generic[RecipeSettings]):
    """How one task's dataset is made. Making a recipe checks only what takes seconds."""

    files: OpenedFiles
    corpus: Corpus
    """Set once the source is read. Its media are passed from step to step, and not kept here."""

    def __init__(self, task: Task, settings: RecipeSettings) -> None:
        self.task, self.settings = task, settings
        self.cache = _choose_cache(settings)
        self.parts = UserParts.find(settings)
        self.source = self.choose_source()
        self.filtered_out: list[Media] = []
        """The media that the filter took only some texts from, with those texts."""
        self.columns = ExtraColumns()
        self.format = task.format
        self.ledger = Ledger()
        self.warnings: list[str] = []

    def run(self) -> BuiltDataset | DryRun:
        return self.dry_run() if self.settings.dry_run else self.build()

    @rare_collections()
    def build(self) -> BuiltDataset:
        out = self.settings.folder
        # The cluster closes first, so no worker is still writing when a failed build is cleared.
        with replacing_dataset(out) as folder, self.engine.cluster:
            self.build_in(folder)
        source = None if self.parts.reader else self.source  # Viewing runs no user's reader.
        built = BuiltDataset(out, self.engine.reports, source, **self.media_folders)
        for warning in built.manifest.warnings:
            warn(warning)
        return built

    def build_in(self, folder: Path) -> None:
        makers = self._find_layer_makers()
        self.files = files = OpenedFiles(self.settings, self.engine, self.ledger, self.warnings)
        media = self.check(self.filter(self.read()), files)
        # Users' stages come before the models, so that a fault in them shows at once.
        self.columns = self.parts.add_columns(media, files)
        self.format = self.task.format.with_columns(self.columns.fields)
        revision = Revision(folder, seal_dataset(folder, self.write(media, files, folder)))
        if makers:
            self._add_layers(makers, revision, media)

    def _add_layers(
        self, makers: "list[LayerMaker]", revision: Revision, media: list[Media]
    ) -> None:
        from primprep.audit.media_files import files_of
        from primprep.recipes.layers.job import Source
        from primprep.recipes.layers.making import make_layer

        medium, dataset = self.task.format.medium, Dataset(revision.folder)
        find_files = partial(files_of, media, self.media_folders[f"{medium}s"], medium)
        for maker in makers:
            make_layer(maker, dataset, revision, self.engine, Source(find_files, lambda: media))
        seal_dataset(revision.folder, revision.manifest)

    def _find_layer_makers(self) -> "list[LayerMaker]":
        makers = []
        if self.settings.layers:  # Most builds have none, and their code is slow to import.
            from primprep.recipes.layers.making import find_makers_of_build

            makers = find_makers_of_build(self.settings, self.engine.cluster)
        out, names = self.settings.folder, {maker.name for maker in makers}
        if (out / MANIFEST_NAME).exists() and (lost := set(Dataset(out).layers) - names):
            warn(
                f"Building {out} again removes its layers {', '.join(sorted(lost))}. Their work "
                "stays in the cache, so add them again afterwards."
            )
        return makers

    @rare_collections()
    def dry_run(self) -> DryRun:
        estimate = Estimate(self.engine)
        with self.engine.cluster:
            if self._find_layer_makers():
                estimate.unknown.append("The space that `layers=` adds.")
            media = self.read()
            if self.parts.filter:  # The splits depend on it, so it runs, and stays in the cache.
                estimate.add_stage(filter_stage(self.parts.filter), text_rows(media))
            media = self.check(
                self.filter(media), ListedFiles(self.settings, estimate, self.ledger)
            )
            self.parts.estimate(estimate)
            self.estimate(media, estimate)
        return DryRun.of(estimate, self.settings.folder, self.warnings)

    def choose_source(self) -> Path:
        if self.settings.source and self.parts.reader:
            return self.settings.source.resolve()
        if self.settings.source:
            return recognise(self.settings.source, self.task.corpus)[1]
        say("No source given: building from the generated sample world, which is not real data.")
        part = _SAMPLE_PARTS[self.task.corpus]
        return cached_sample(self.cache, [part]) / part

    def read(self) -> list[Media]:
        self.find_models()
        parts, kind = self.parts, self.task.corpus
        all_keys = parts.read_records or bool(self.task.label)
        options = replace(
            self.read_options,
            columns=self.settings.columns,
            keep_keys=parts.keep_columns,
            all_keys=all_keys,
            cluster=self.engine.cluster,
        )
        if parts.reader:
            corpus = read_with(parts.reader, self.source, self.ledger, options, kind)
        else:
            corpus = read_corpus(self.source, self.ledger, options, kind)
        self.corpus = replace(corpus, media=[])
        # Before any file is looked for, so that nothing else is blamed for the source's faults.
        self.require_items(corpus.media)
        warn_of_outside_files(corpus.media, f"{self.task.format.medium}s")
        return corpus.media

    def filter(self, media: list[Media]) -> list[Media]:
        if not self.parts.filter:
            return media
        media, self.filtered_out = apply_filter(self.parts.filter, media, self.engine, self.ledger)
        self.ledger.restart_budget()
        return media

    @abstractmethod
    def find_models(self) -> None:
        """Find or fetch the models first, so that a missing one stops the build in seconds."""

    @property
    @abstractmethod
    def read_options(self) -> ReadOptions: ...

    @abstractmethod
    def check(self, media: list[Media], files: Files) -> list[Media]:
        """The media whose files and annotations are sound. The ledger accounts for the rest."""

    @abstractmethod
    def write(self, media: list[Media], files: OpenedFiles, folder: Path) -> Manifest:
        """Run the models, split the media and write the shards."""

    @abstractmethod
    def estimate(self, media: list[Media], estimate: Estimate) -> None:
        """Split the media as `write` does, and add up the space that it would take."""

    @cached_property
    def engine(self) -> Engine:
        layers_have_models = any(split_name(each)[0] != "images" for each in self.settings.layers)
        return new_engine(
            self.settings, uses_gpu=self.uses_gpu or self.parts.use_gpu or layers_have_models
        )

    @property
    def uses_gpu(self) -> bool:
        """Looking for a GPU imports torch, so a build with no use for one should say so."""
        return True

    @property
    def media_folders(self) -> dict[str, Path | None]:
        return {"images": self.settings.images and self.settings.images.resolve()}

    def require_items(self, media: list[Media]) -> None:
        """Stop a build that has too much bad data, or nothing left."""
        self.ledger.enforce_budget(self.settings.drop_budget)
        if not any(record.texts for record in media):
            of_media, of_texts = self.ledger.summary("media"), self.ledger.summary("text")
            raise PrimError(f"The source gives no items ({of_media}. {of_texts}).")

    def write_shards(
        self,
        folder: Path,
        splits: Mapping[str, Sequence[Member]],
        plan: Callable[[str, Sequence[Member]], ShardPlan],
        media_of: Callable[[Any], Media] = lambda member: member,
    ) -> tuple[dict[str, SplitRecord], dict[str, FileRecord]]:
        """Write the task's items, with the user's extra columns, and the tables of media."""

        def whole_plan(split: str, members: Sequence[Member]) -> ShardPlan:
            return self.columns.added_to(plan(split, members), list(map(media_of, members)))

        schema, size = self.format.schema, self.settings.shard_size
        records, files = write_splits(folder, splits, whole_plan, schema, size, self.engine.cluster)
        media = {split: list(map(media_of, members)) for split, members in splits.items()}
        return records, files | write_media_tables(folder, media, self.files.opened)

    def manifest(
        self,
        folder: Path,
        files: Mapping[str, FileRecord],
        kept: Iterable[Media],
        *,
        settings: dict[str, Any],
        models: dict[str, ModelRecord],
        **fields: Any,
    ) -> Manifest:
        """Close the ledger against the media that were written, and describe the dataset."""
        if self.settings.columns:  # Layers and audits need them to read the source again.
            settings = settings | {"columns": self.settings.columns}
        return Manifest(
            task=self.task.name,
            corpus=self.corpus.name,
            credit=self.corpus.credit,
            shared_images=self.corpus.shares_images,
            settings=settings | self.parts.recorded_settings,
            models=models | self.parts.recorded_models,
            counts=self.ledger.close(_count(list(kept))),
            warnings=self.warnings,
            files={**files, **write_rejects(folder, self.ledger)},
            **fields,
        )


def model_records(
    backends: Mapping[str, Backend[object] | None], features_model: Backend[object] | None
) -> dict[str, ModelRecord]:
    """What the manifest says of each model, by its role in the build."""
    records = {role: backend.record for role, backend in backends.items() if backend}
    if features_model:
        # Imported features do not say how their model was run.
        unknown: dict[str, object] = {"precision": "unknown", "libraries": {}}
        records["features"] = features_model.record.model_copy(update=unknown)
    return records


def _choose_cache(settings: DatasetSettings) -> Path:
    refuse_url(settings.cache or default_cache(), "`cache=`")
    cache = (settings.cache or default_cache()).resolve()
    if cache.is_relative_to(settings.folder.resolve()):
        raise PrimError(f"The cache {cache} lies inside `out=`, which a build replaces. Move one.")
    return cache


def _count(kept: list[Media]) -> dict[RecordKind, int]:
    # One video can serve several splits, with other texts in each.
    boxes = {media.id: len(media.boxes) for media in kept}
    texts = sum(len(media.texts) for media in kept)
    return {"media": len(boxes), "text": texts, "box": sum(boxes.values())}
