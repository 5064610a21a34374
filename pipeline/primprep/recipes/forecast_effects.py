"""What `primprep effects` would make, from the annotations alone."""

from collections.abc import Callable

from primprep.engine.cluster import Cluster
from primprep.engine.ledger import Ledger
from primprep.engine.runner import Engine
from primprep.recipes.common import choose_cache, choose_precision
from primprep.recipes.effects import choose_source_and_scorer, find_models, read_source
from primprep.recipes.effects_job import Job
from primprep.recipes.forecast import Forecast, Shape, cached_bytes, feature_width
from primprep.recipes.tvg import count_clips, needs_videos
from primprep.recipes.vqa import needs_images, require_boxes
from primprep.settings import EffectsSettings
from primprep.sources.boxes import GRID_SIDE
from primprep.sources.corpus import Media, captions
from primprep.sources.files.media import QUESTIONED_IMAGES, locate
from primprep.sources.moments import fit_moments
from primprep.splits.official import divide
from primprep.stages.feature_origin import require_width
from primprep.stages.parse import parse_stage
from primprep.stages.videos import locate_videos

# Fitted to built datasets: what an item has more than a composition's, and for each row or mask.
_EFFECTS_BYTES, _MASK_BYTES = 280, 130
_SIMILARITY_BYTES = 24
_ROW_BYTES = {"vqa": 22, "tvg": 55}


def forecast_effects(settings: EffectsSettings) -> Forecast:
    cache, forecast = choose_cache(settings), Forecast()
    source, scorer = choose_source_and_scorer(settings, cache)
    with Cluster(settings.workers, settings.scheduler, settings.device) as cluster:
        models = find_models(settings, scorer, choose_precision(settings, cluster))
    ledger, engine = Ledger(), Engine(cluster, cache)
    corpus = read_source(settings, source, ledger)
    job = Job(settings, models, engine, ledger)

    media, imported = corpus.media, None
    if models.store:
        media, imported = forecast.add_import(
            media, models.store, engine, ledger, settings.skip_missing
        )
        if models.features_model:
            require_width(imported.width, models.features_model)
    media = (_present_videos if settings.task == "tvg" else _present_images)(job, media, forecast)
    job.check(media)

    forecast.add_stage(parse_stage(models.tagger), captions(media), engine)
    forecast.add_parses(captions(media))
    roles = {"detector": models.detector, "scorer": models.scorer.backend}
    for role, model in (roles | {"regions": models.extractor}).items():
        if model:
            forecast.add_model(role, model, engine)
    shape_of = _shapes(job, media, imported, forecast)

    for name, members in divide(media, corpus.roles, settings.seed, ledger).items():
        forecast.splits[name] = {"media": len(members), "items": len(captions(members))}
        scored = name == "train" or settings.visual_effects == "all"
        for record in members:
            shape = shape_of(record)
            forecast.add_sample(captions([record]), shape, has_boxes=settings.task == "vqa")
            rows = _ROW_BYTES[settings.task] - (0 if scored else _ROW_BYTES["vqa"])
            rows += 0 if models.scorer.uses_labels else _SIMILARITY_BYTES
            masks = _MASK_BYTES * settings.mask_epochs * scored
            forecast.dataset_bytes += len(record.texts) * (
                _EFFECTS_BYTES + rows * shape.rows + masks
            )
    return forecast


def _present_images(job: Job, media: list[Media], forecast: Forecast) -> list[Media]:
    require_boxes(job, media)
    if not needs_images(job, media):
        return media
    forecast.unknown.append("Which images are damaged or of another shape, and would be dropped.")
    present = locate(media, QUESTIONED_IMAGES, job.ledger, job.settings.skip_missing)
    return [record for record, _ in present]


def _present_videos(job: Job, media: list[Media], forecast: Forecast) -> list[Media]:
    if needs_videos(job):
        settings = job.settings
        folder = settings.videos and settings.videos.resolve()
        media = [m for m, _ in locate_videos(media, folder, job.ledger, settings.skip_missing)]
        forecast.unknown.append("Which videos are damaged or another cut, and would be dropped.")
    else:
        media = [record for record in media if record.duration]
    if untimed := sum(not record.duration for record in media):
        forecast.unknown.append(f"The length of {untimed:,} videos, and so the space they need.")
    return [fit_moments(record, job.ledger) for record in media]


def _shapes(
    job: Job, media: list[Media], imported: Shape | None, forecast: Forecast
) -> Callable[[Media], Shape]:
    """The shape of each one's features. What models add to the cache is counted on the way."""
    settings, models = job.settings, job.models

    def rows(record: Media) -> float:
        if imported:
            return imported.rows
        if settings.task == "tvg":
            return count_clips(record.duration or 0, settings.clip_seconds)
        annotated = max(len(record.boxes), 1)
        given = {"detections": settings.max_detections, "grid": GRID_SIDE**2, "none": 1}
        return given.get(settings.boxes, annotated)

    if models.detector:
        forecast.unknown.append("How many boxes the detector finds; the most are assumed.")
    encoder = models.scorer.encoder
    embedded = feature_width(encoder) if encoder and not models.scores_the_import else 0
    computed = feature_width(models.extractor) if models.extractor else 0
    row_bytes = 4 * embedded
    if models.extractor and models.extractor is not encoder:
        row_bytes += cached_bytes(models.extractor) * computed
    forecast.cache_bytes += row_bytes * sum(map(rows, media))
    frames_are_features = settings.task == "tvg" and not (imported or computed)
    width = imported.width if imported else embedded if frames_are_features else computed
    return lambda record: Shape(rows(record), width)
