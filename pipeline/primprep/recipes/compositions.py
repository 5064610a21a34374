"""`primprep build`: captioned images to a dataset of compositions."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from primprep.engine.arrays import MatrixReader
from primprep.engine.gc_tuning import rare_collections
from primprep.engine.ledger import Ledger
from primprep.engine.output import replacing_dataset
from primprep.engine.runner import Engine
from primprep.recipes.common import BuiltDataset, choose_cache, model_records
from primprep.recipes.composition_plan import Plan
from primprep.recipes.compositions_feature_rows import FeatureRows, fit_import
from primprep.settings import BuildSettings
from primprep.sources import read_corpus
from primprep.sources.boxes import box_rows, check_boxes, without_boxes
from primprep.sources.corpus import Corpus, captions
from primprep.sources.files.media import CAPTIONED_IMAGES
from primprep.splits.compositions import (
    ParsedImage,
    Splits,
    count_heldout,
    split_images,
    with_pairs,
)
from primprep.splits.episodes import EpisodeSource
from primprep.splits.exported import ExportedSplit
from primprep.splits.holdout import NAMED
from primprep.stages.episodes import EpisodeOptions, add_episodes
from primprep.stages.feature_import import import_features
from primprep.stages.feature_origin import check_origin
from primprep.stages.images import Image, check_images
from primprep.stages.parse import parse_stage
from primprep.stages.regions import Regions, extract_regions
from primprep.writing.composition_samples import CompositionShard
from primprep.writing.seal import seal_dataset, write_rejects
from primprep.writing.shards import write_splits
from primschema.errors import PrimError
from primschema.manifest import Manifest, ModelRecord, RecordKind
from primschema.tasks import COMPOSITIONS

_FEW_NOVEL_ITEMS = 100
_CLIP_CAVEAT = (
    "Published CLIP models learnt from web captions, which very likely hold the held-out pairs."
)


@rare_collections()
def build_compositions(settings: BuildSettings) -> BuiltDataset:
    cache = choose_cache(settings)
    plan = Plan.of(settings, cache)
    # The cluster closes first, so that no worker is still writing when a failed build is cleared.
    with replacing_dataset(settings.folder) as folder, plan.cluster() as cluster:
        engine = Engine(cluster, cache)
        _build(plan.with_features(cluster), engine, folder)
    return BuiltDataset(settings.folder, engine.reports)


def _build(plan: Plan, engine: Engine, folder: Path) -> Manifest:
    settings, recorded, ledger = plan.settings, plan.recorded_settings, Ledger()
    corpus = read_source(plan, ledger)
    media = corpus.media
    images: dict[str, Image] = {}
    features: dict[str, FeatureRows] = {}
    warnings: list[str] = []
    if plan.extractor:
        media, images = check_images(
            media,
            CAPTIONED_IMAGES,
            engine,
            ledger,
            settings.skip_missing,
            settings.stretched_images,
        )
    if plan.store:
        imports = import_features(media, plan.store, engine, ledger, settings.skip_missing)
        if plan.features_model:
            warnings += check_origin(imports, plan.features_model, engine)
        media, features, layout = fit_import(imports, ledger)
        recorded["features"] = plan.store.origin | {"rows": layout}
    else:
        media = [check_boxes(record, ledger) for record in media]
    ledger.enforce_budget(settings.drop_budget)
    corpus = replace(corpus, media=media)  # Frees the boxes as they were read.

    parsed = engine.run(parse_stage(plan.parser), captions(media))
    parsed_images = with_pairs(media, parsed, plan.holdout)
    splits = divide(parsed_images, corpus, plan, ledger)
    statistics: dict[str, Any] = {"heldout": count_heldout(parsed_images, plan.holdout)}
    if plan.lists:
        statistics["disagreements"] = dict(sorted(splits.disagreements.items()))

    if plan.extractor:
        # Every image, whatever its split, so that other held-out pairs rerun no model.
        regions = {m.id: Regions(images[m.id], box_rows(m, whole_image=True)) for m in media}
        addresses = extract_regions(regions, plan.extractor, engine)
        features = {media_id: FeatureRows(address) for media_id, address in addresses.items()}
    records, files = write_splits(
        folder,
        splits.images,
        lambda _, members: CompositionShard(members, splits, parsed, features),
        COMPOSITIONS.schema,
        settings.shard_size,
        engine.cluster,
    )

    backends = {"parser": plan.parser, "regions": plan.extractor}
    manifest = Manifest(
        task="compositions",
        name="sample" if corpus.name == "sample" else settings.dataset,
        corpus=corpus.name,
        credit=corpus.credit,
        feature_dim=MatrixReader()(features[media[0].id].address).shape[1] if features else 0,
        settings=recorded,
        models=_with_caveats(model_records(backends, plan.features_model)),
        counts=ledger.close(_count_kept(splits)),
        splits={
            name: record.model_copy(update={"novelty": splits.novelty_counts(name)})
            for name, record in records.items()
        },
        statistics=statistics,
        warnings=[*warnings, *split_warnings(splits, plan, statistics["heldout"])],
        files=files | write_rejects(folder, ledger),
    )
    episodes = EpisodeOptions(
        plan.holdout.synonyms, settings.shots, settings.episodes, settings.seed
    )
    return seal_dataset(folder, add_episodes(folder, manifest, episodes, engine))


def read_source(plan: Plan, ledger: Ledger) -> Corpus:
    corpus = read_corpus(plan.source, ledger, plan.read_options)
    if isinstance(plan.lists, ExportedSplit) and not plan.settings.skip_missing:
        plan.lists.require_media(corpus)
    if plan.settings.boxes == "none":
        return replace(corpus, media=[without_boxes(record, ledger) for record in corpus.media])
    return corpus


def divide(images: list[ParsedImage], corpus: Corpus, plan: Plan, ledger: Ledger) -> Splits:
    """The splits, unless they cannot make the dataset that was asked for."""
    settings = plan.settings
    splits = split_images(images, corpus.roles, plan.holdout, plan.lists, settings.seed, ledger)
    for split in ("train", "test"):
        if not splits.images[split]:
            raise PrimError(
                f"{plan.source} gives no {split} items ({ledger.summary('media')}). A dataset "
                "needs training and test images with an adjective-noun or verb-noun pair; "
                "`primprep pairs` shows what the captions hold."
            )
    if settings.shots:
        # Episodes are drawn last, but their refusal should not wait for hours of features.
        items = ((item[0], item[2:]) for item in splits.items("train"))
        EpisodeSource(items, plan.holdout.synonyms).choose_shots(settings.shots)
    return splits


def split_warnings(
    splits: Splits, plan: Plan, counts: dict[str, dict[str, list[int]]]
) -> Iterator[str]:
    for disagreement, count in sorted(splits.disagreements.items()):
        yield f"The image lists were followed, with {count:,} {disagreement}."
    if isinstance(plan.lists, ExportedSplit):
        for split in splits.images:
            yield from plan.lists.differences(split, splits.items(split))
    absent = [pair for pair in counts if not any(images for images, _ in counts[pair].values())]
    if absent and plan.settings.holdout not in NAMED:
        yield f"No caption has these held-out pairs (write them as lemmas): {', '.join(absent)}."
    if not splits.images["val"]:
        yield "The val split is empty, so nothing can choose a checkpoint."
    if (novel := splits.novelty_counts("test")["novel"]) < _FEW_NOVEL_ITEMS:
        yield f"The test split has only {novel} novel items, so scores on them mean little."


def _with_caveats(models: dict[str, ModelRecord]) -> dict[str, ModelRecord]:
    return {
        role: model.model_copy(update={"caveats": [_CLIP_CAVEAT]})
        if model.name.startswith("clip:")
        else model
        for role, model in models.items()
    }


def _count_kept(splits: Splits) -> dict[RecordKind, int]:
    images = [image for split in splits.images.values() for image in split]
    return {
        "media": len(images),
        "text": sum(len(image.captions) for image in images),
        "box": sum(len(image.media.boxes) for image in images),
    }
