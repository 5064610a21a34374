"""What Python users call. The commands call the same functions.

Each function imports its own work, so that `import primprep` and --help are quick.
"""

from typing import TYPE_CHECKING, Any

from primprep.engine.gc_tuning import rare_collections
from primprep.settings import (
    AuditSettings,
    BuildSettings,
    CacheSettings,
    ChoiceSettings,
    EffectsSettings,
    EpisodesSettings,
    ExportSettings,
    ExportSplitSettings,
    LayerSettings,
    ModelsSettings,
    PageSettings,
    PairsSettings,
    PruneSettings,
    RemoveLayerSettings,
    SampleSettings,
    SuggestSettings,
    TaskSettings,
    VerifySettings,
)
from primschema._shared.keywords import keywords_of
from primschema.errors import PrimError

if TYPE_CHECKING:
    from pathlib import Path

    from primprep.audit import Inspection
    from primprep.audit.findings import Audit
    from primprep.doctor.probes import Diagnosis
    from primprep.engine.cache_upkeep import CacheUse
    from primprep.export.exporting import Export
    from primprep.recipes.base.built import BuiltDataset
    from primprep.recipes.compositions.pairs import Extraction
    from primprep.recipes.compositions.suggest import Proposal
    from primprep.report.page import Report
    from primprep.splits.exported import ExportedSplit
    from primschema import Dataset
    from primschema.manifest import ModelRecord
    from primschema.verification import Verification


@keywords_of(BuildSettings)
def build_compositions(settings: BuildSettings) -> "BuiltDataset | Any":
    """Build a dataset of adjective-noun and verb-noun compositions, or a benchmark of choices.

    Returns the dataset, or a `DryRun` with `dry_run=True`.
    """
    if settings.dataset == "choices":
        given = {name: getattr(settings, name) for name in settings.model_fields_set - {"dataset"}}
        if foreign := given.keys() - ChoiceSettings.model_fields.keys():
            raise PrimError(f"`{min(foreign)}=` is for compositions, and not for choices.")
        return build_choices(**given)

    with rare_collections():  # The imports make many objects too.
        from primprep.recipes.compositions.recipe import CompositionRecipe
        from primprep.tasks.compositions import TASK

        return CompositionRecipe(TASK, settings).run()


@keywords_of(ChoiceSettings)
def build_choices(settings: ChoiceSettings) -> "BuiltDataset | Any":
    """Build a benchmark of one true caption among false ones, with its images.

    Returns the dataset, or a `DryRun` with `dry_run=True`.
    """
    from primprep.recipes.images.choices import ChoiceRecipe
    from primprep.tasks.choices import TASK

    return ChoiceRecipe(TASK, settings).run()


@keywords_of(EffectsSettings)
def build_effects(settings: EffectsSettings) -> "BuiltDataset | Any":
    """Build a dataset of word and visual effects, and masks, for VQA or temporal grounding.

    Returns the dataset, or a `DryRun` with `dry_run=True`.
    """
    from primprep.tasks import TASKS

    task = TASKS[settings.task]
    assert task.recipe
    return task.recipe(task, settings).run()


@keywords_of(TaskSettings)
def build_dataset(settings: TaskSettings) -> "BuiltDataset | Any":
    """Build a dataset for a task of your own. See `Task` and `register_task`.

    Returns the dataset, or a `DryRun` with `dry_run=True`.
    """
    from primprep.recipes.images.labelled import LabelledRecipe
    from primprep.tasks import TASKS

    task = TASKS[settings.task]
    if not task.label:
        raise PrimError(
            f"Build {task.name} with `build_compositions`, `build_effects` or `build_choices`."
        )
    return LabelledRecipe(task, settings).run()


@keywords_of(LayerSettings)
def add_layer(settings: LayerSettings) -> "BuiltDataset":
    """Add images, features, negatives or your own columns to a dataset, and rewrite no shard.

    Returns the dataset with the layer. A `Dataset` that was opened earlier does not have it.
    """
    from primprep.recipes.layers import editing

    return editing.add_layer(settings)


@keywords_of(RemoveLayerSettings)
def remove_layer(settings: RemoveLayerSettings) -> "Dataset":
    """Remove a layer from a dataset."""
    from primprep.recipes.layers import editing

    return editing.remove_layer(settings)


@keywords_of(ExportSettings)
def export_dataset(settings: ExportSettings) -> "Export":
    """Write each split as the tars of pictures and captions that open_clip's trainer reads."""
    from primprep.export import exporting

    return exporting.export_dataset(settings)


@keywords_of(EpisodesSettings)
def redraw_episodes(settings: EpisodesSettings) -> "BuiltDataset":
    """Draw a composition dataset's episodes again, and leave its shards as they are."""
    from primprep.recipes.compositions import episodes

    return episodes.redraw_episodes(settings)


@keywords_of(PairsSettings)
def extract_pairs(settings: PairsSettings) -> "Extraction":
    """Write a table of every pair in a corpus's captions."""
    from primprep.recipes.compositions import pairs

    return pairs.extract_pairs(settings)


@keywords_of(SuggestSettings)
def suggest_pairs(settings: SuggestSettings) -> "Proposal":
    """Propose pairs to hold out: each has test images, and its words stay common in training."""
    from primprep.recipes.compositions import suggest

    return suggest.propose_pairs(settings)


@keywords_of(ExportSplitSettings)
def export_split(settings: ExportSplitSettings) -> "ExportedSplit":
    """Write a dataset's split as ids alone, to share without the captions or images."""
    from primprep.recipes import export_split

    return export_split.export_split(settings)


@keywords_of(VerifySettings)
def verify_dataset(settings: VerifySettings) -> "Verification":
    """Check a dataset's files, indexes and arrays against its manifest.

    Damage raises no error: look at the result's `ok` and `problems`.
    """
    from primschema import Dataset
    from primschema._shared.console import progress
    from primschema.verification import Verification, verify

    dataset = Dataset(settings.dataset)
    with progress("verify", len(dataset.manifest.files)) as advance:
        return Verification(dataset, verify(dataset, advance))


@keywords_of(AuditSettings)
def audit_dataset(settings: AuditSettings) -> "Audit":
    """Check a dataset for leaks between its splits, from the data that it stores.

    A leak raises no error: look at the result's `ok` and `findings`.
    """
    from primprep import audit
    from primschema import Dataset

    return audit.audit_dataset(Dataset(settings.dataset), settings).audit


@keywords_of(AuditSettings)
def inspect_dataset(settings: AuditSettings) -> "Inspection":
    """Show a dataset at a glance: its splits, pairs, rejects, a few items and its audit."""
    from primprep import audit
    from primschema import Dataset

    return audit.audit_dataset(Dataset(settings.dataset), settings)


@keywords_of(PageSettings)
def write_report(settings: PageSettings) -> "Report":
    """Write one self-contained HTML page that shows a dataset and its audit."""
    from primprep.report import page

    return page.write_report(settings)


@keywords_of(ModelsSettings)
def fetch_models(settings: ModelsSettings) -> "list[ModelRecord]":
    """Download the models that a build will need, for machines with no network."""
    from primprep.recipes import fetch

    return fetch.fetch_models(settings)


@keywords_of(SampleSettings)
def write_sample(settings: SampleSettings) -> "Path":
    """Generate a small world of coloured shapes, in the layouts of COCO, CLEVR and Charades-CG.

    Returns its folder, which any build takes as `source=`.
    """
    from primprep import sample

    sample.write_sample(settings.folder, settings.count, settings.seed)
    return settings.folder


def diagnose() -> "dict[str, Diagnosis]":
    """Say which back ends, weights and devices are usable, and how to get the rest."""
    from primprep.doctor import examination

    return examination.diagnose()


@keywords_of(CacheSettings)
def list_cache(settings: CacheSettings) -> "list[CacheUse]":
    """List what the cache holds, by stage and model."""
    from primprep.engine import cache, cache_upkeep

    uses = cache_upkeep.list_cache(settings.cache or cache.default_cache())
    return [use for use in uses if settings.stage in (None, use.stage)]


@keywords_of(PruneSettings)
def prune_cache(settings: PruneSettings) -> "list[CacheUse]":
    """Delete entries from the cache, and return what was deleted."""
    from primprep.engine import cache, cache_upkeep

    return cache_upkeep.prune_cache(
        settings.cache or cache.default_cache(),
        older_than_days=settings.older_than,
        stage=settings.stage,
        dry_run=settings.dry_run,
    )
