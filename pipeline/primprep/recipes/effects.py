"""`primprep effects`: questions or queries to a dataset of word and visual effects, and masks."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from primprep.engine.arrays import MatrixReader
from primprep.engine.cluster import Cluster
from primprep.engine.gc_tuning import rare_collections
from primprep.engine.ledger import Ledger
from primprep.engine.output import replacing_dataset
from primprep.engine.runner import Engine
from primprep.language import find_tagger
from primprep.recipes.common import (
    BuiltDataset,
    announce_sample,
    choose_cache,
    choose_precision,
    model_records,
)
from primprep.recipes.effects_job import Job, Models, Prepared
from primprep.recipes.tvg import prepare_tvg
from primprep.recipes.vqa import prepare_vqa
from primprep.sample import cached_sample
from primprep.scoring import find_scorer
from primprep.scoring.effects.words import WordEffects
from primprep.settings import EffectsSettings
from primprep.sources import read_corpus, recognise
from primprep.sources.corpus import Corpus, Media, ReadOptions
from primprep.sources.features import open_features
from primprep.splits.official import OVERLAP, divide
from primprep.vision import find_detector, find_features_model, find_region_extractor
from primprep.writing.effect_samples import EffectsShard, MediaPlan
from primprep.writing.seal import seal_dataset, write_rejects
from primprep.writing.shards import write_splits
from primschema._shared.console import say
from primschema.manifest import Manifest, RecordKind, Tally
from primschema.mask_rates import MaskRates
from primschema.tasks import FORMATS

_TASKS = {"vqa": prepare_vqa, "tvg": prepare_tvg}
_SAMPLE_PARTS = {"vqa": "clevr", "tvg": "charades"}
_RECORDED = {
    *("seed", "skip_missing", "shard_size", "drop_budget"),
    *("alpha", "beta", "gamma", "mask_epochs", "visual_effects"),
}


@rare_collections()
def build_effects(settings: EffectsSettings) -> BuiltDataset:
    out, cache = settings.folder, choose_cache(settings)
    source, scorer = choose_source_and_scorer(settings, cache)

    # The cluster closes first, so that no worker is still writing when a failed build is cleared.
    with (
        replacing_dataset(out) as folder,
        Cluster(settings.workers, settings.scheduler, settings.device) as cluster,
    ):
        engine = Engine(cluster, cache)
        write_effects(settings, source, scorer, engine, folder)
    return BuiltDataset(out, engine.reports)


def write_effects(
    settings: EffectsSettings, source: Path, scorer: str, engine: Engine, folder: Path
) -> Manifest:
    models = find_models(settings, scorer, choose_precision(settings, engine.cluster))
    ledger = Ledger()
    corpus = read_source(settings, source, ledger)
    job = Job(settings, models, engine, ledger)
    return _write(job, corpus, _TASKS[settings.task](job, corpus.media), folder)


def choose_source_and_scorer(settings: EffectsSettings, cache: Path) -> tuple[Path, str]:
    chosen = settings.scorer or settings.features_model
    if settings.source is None:
        announce_sample()
        part = _SAMPLE_PARTS[settings.task]
        if chosen:
            return cached_sample(cache, [part]) / part, chosen
        say("Scoring with the sample's own tiny CLIP, which the first run takes a minute to train.")
        sample = cached_sample(cache, [part, "clip"])
        return sample / part, f"clip:local-dir:{sample / 'clip'}"
    only_features = settings.task == "tvg" and settings.features and not settings.videos
    _, root = recognise(settings.source, settings.task)
    return root, chosen or ("moment" if only_features else "clip")


def read_source(settings: EffectsSettings, source: Path, ledger: Ledger) -> Corpus:
    images = settings.images and settings.images.resolve()
    return read_corpus(source, ledger, ReadOptions(images, closure=settings.closure), settings.task)


def find_models(settings: EffectsSettings, scorer_spec: str, precision: str) -> Models:
    tagger = find_tagger(settings.tagger)
    made_by = settings.features_model
    features_model = find_features_model(made_by, precision) if made_by else None
    scorer = find_scorer(scorer_spec, settings.task, precision)
    # A CLIP scorer embeds every frame anyway, and those embeddings make good features.
    frames_embedded = settings.task == "tvg" and scorer.encoder
    regions_chosen = "regions" in settings.model_fields_set
    extractor = detector = None
    if (
        not settings.features
        and settings.regions != "none"
        and (regions_chosen or not frames_embedded)
    ):
        extractor = find_region_extractor(
            settings.regions, weights=settings.region_weights, precision=precision
        )
        if scorer.encoder and extractor.is_same_model(scorer.encoder):
            extractor = scorer.encoder  # Under one name, they share the cache's entries.
    if settings.boxes == "detections":
        detector = find_detector(
            settings.regions,
            weights=settings.region_weights,
            precision=precision,
            max_boxes=settings.max_detections,
        )
    store = open_features(settings.features) if settings.features else None
    return Models(tagger, scorer, extractor, detector, store, features_model)


def _write(job: Job, corpus: Corpus, prepared: Prepared, folder: Path) -> Manifest:
    settings, models = job.settings, job.models
    splits = divide(prepared.media, corpus.roles, settings.seed, job.ledger)
    word_effects = WordEffects(settings.alpha, settings.beta, settings.gamma)
    rates = MaskRates(**settings.model_dump(include={field.name for field in fields(MaskRates)}))

    def plan(split: str, members: Sequence[Media]) -> EffectsShard:
        plans = [
            MediaPlan(
                media,
                [prepared.tagged.address(text.text) for text in media.texts],
                prepared.features.get(media.id),
                prepared.feature_rows.get(media.id),
                prepared.similarities.get(media.id),
            )
            for media in members
        ]
        scored = split == "train" or settings.visual_effects == "all"
        return EffectsShard(
            plans,
            scored=scored,
            stores_similarity=not models.scorer.uses_labels,
            word_effects=word_effects,
            rates=rates,
            mask_epochs=settings.mask_epochs,
            seed=settings.seed,
        )

    schema = FORMATS[settings.task].schema
    records, files = write_splits(
        folder, splits, plan, schema, settings.shard_size, job.engine.cluster
    )
    backends = {
        "tagger": models.tagger,
        "scorer": models.scorer.backend,
        "regions": models.extractor,
        "detector": models.detector,
    }
    counts = job.ledger.close(_count_kept(splits))
    first = prepared.features.get(prepared.media[0].id)
    manifest = Manifest(
        task=settings.task,
        name=f"{corpus.name}-{settings.task}",
        corpus=corpus.name,
        credit=corpus.credit,
        feature_dim=MatrixReader()(first).shape[1] if first else 0,
        settings=_recorded_settings(settings, models) | {"mask_rates": asdict(rates)},
        models=model_records(backends, models.features_model),
        counts=counts,
        splits=records,
        warnings=list(_warnings(job, splits, counts["text"])),
        files=files | write_rejects(folder, job.ledger),
    )
    return seal_dataset(folder, manifest)


def _count_kept(splits: dict[str, list[Media]]) -> dict[RecordKind, int]:
    members = [media for split in splits.values() for media in split]
    boxes = {media.id: len(media.boxes) for media in members}
    texts = sum(len(media.texts) for media in members)
    return {"media": len(boxes), "text": texts, "box": sum(boxes.values())}


def _recorded_settings(settings: EffectsSettings, models: Models) -> dict[str, Any]:
    recorded = settings.model_dump(include=_RECORDED)
    recorded |= {"tagger": models.tagger.record.name, "scorer": models.scorer.name}
    if settings.task == "vqa":
        recorded["stretched_images"] = settings.stretched_images
        if models.scorer.encoder:
            recorded["region_similarity"] = settings.region_similarity
    if models.features_model:
        recorded["features_model"] = models.features_model.record.name
    if models.store:
        return recorded | {"features": models.store.origin}
    if settings.task == "vqa":
        features = models.extractor.record.name if models.extractor else "none"
        return recorded | {"features": features, "boxes": settings.boxes}
    features = models.extractor.record.name if models.extractor else models.scorer.name
    return recorded | {"features": features, "clip_seconds": settings.clip_seconds}


def _warnings(job: Job, splits: dict[str, list[Media]], texts: Tally) -> Iterator[str]:
    yield from job.warnings
    if job.settings.boxes == "none":
        yield "With --boxes none each image is one region, so every visual effect is 0.5."
    if job.models.scorer.name == "labels":
        yield "--scorer labels is an oracle: its effects come from the annotations, not the pixels."
    if job.models.scorer.name == "random":
        yield "--scorer random is a control: its scores say nothing of the media."
    if job.settings.visual_effects == "all" and job.settings.task == "tvg":
        yield "The val and test splits have visual effects, which give their moments away."
    if overlapping := texts.excluded_by_reason.get(OVERLAP):
        yield f"{overlapping:,} training texts were left out, as another split has their media."
    tested = {media.id for name in splits if name not in ("train", "val") for media in splits[name]}
    if shared := sum(media.id in tested for media in splits["val"]):
        yield f"{shared:,} media of the corpus's own val split are also in a test split."
    if empty := [name for name, members in splits.items() if not members]:
        yield f"These splits are empty: {', '.join(empty)}."
