"""`--dry-run`: what a build would make, without opening an image or touching --out."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from primprep.engine.gc_tuning import rare_collections
from primprep.engine.ledger import Ledger
from primprep.engine.runner import Engine
from primprep.recipes.common import choose_cache
from primprep.recipes.composition_plan import Plan
from primprep.recipes.compositions import divide, read_source, split_warnings
from primprep.recipes.forecast import Forecast, Shape, StageForecast, cached_bytes, feature_width
from primprep.settings import BuildSettings, EffectsSettings
from primprep.sources.boxes import check_boxes
from primprep.sources.corpus import Media, captions
from primprep.sources.files.media import CAPTIONED_IMAGES, locate
from primprep.splits.compositions import count_heldout, with_pairs
from primprep.stages.feature_origin import require_width
from primprep.stages.parse import parse_stage
from primschema._shared.console import warn
from primschema._shared.text import byte_size

__all__ = ["DryRun", "StageForecast", "dry_run"]


class DiskUse(NamedTuple):
    folder: Path
    bytes: int
    free: int


class DryRun(NamedTuple):
    out: Path
    splits: dict[str, dict[str, int]]
    disk: dict[str, DiskUse]
    stages: list[StageForecast]
    unknown: list[str]
    warnings: list[str]


@rare_collections()
def dry_run(settings: BuildSettings | EffectsSettings) -> DryRun:
    if isinstance(settings, BuildSettings):
        forecast = _forecast_compositions(settings)
    else:
        from primprep.recipes.forecast_effects import forecast_effects  # Imports PyAV.

        forecast = forecast_effects(settings)

    places = {"dataset": settings.folder, "cache": choose_cache(settings)}
    sizes = {"dataset": round(forecast.dataset_bytes), "cache": round(forecast.cache_bytes)}
    disk = {name: DiskUse(places[name], sizes[name], _free(places[name])) for name in places}
    forecast.warnings += _room_warnings(places, sizes)
    for warning in forecast.warnings:
        warn(warning)
    return DryRun(
        settings.folder, forecast.splits, disk, forecast.stages, forecast.unknown, forecast.warnings
    )


def _forecast_compositions(settings: BuildSettings) -> Forecast:
    cache, forecast, ledger = choose_cache(settings), Forecast(), Ledger()
    plan = Plan.of(settings, cache)
    with plan.cluster() as cluster:
        plan, engine = plan.with_features(cluster), Engine(cluster, cache)
        corpus = read_source(plan, ledger)
        media, imported, skip = corpus.media, None, settings.skip_missing
        if plan.store:
            media, imported = forecast.add_import(media, plan.store, engine, ledger, skip)
            if plan.features_model:
                require_width(imported.width, plan.features_model)
        elif plan.extractor:
            media = [record for record, _ in locate(media, CAPTIONED_IMAGES, ledger, skip)]
            forecast.unknown.append(
                "Which images are damaged or of another shape, and would be dropped."
            )
        if not plan.store:
            # A size that the annotation lacks would come from the image.
            media = [m if plan.extractor and not m.size else check_boxes(m, ledger) for m in media]
        ledger.enforce_budget(settings.drop_budget)

        # Splits depend on the captions' pairs, so this one stage runs, and stays in the cache.
        stage = parse_stage(plan.parser)
        forecast.add_stage(stage, captions(media), engine)
        images = with_pairs(media, engine.run(stage, captions(media)), plan.holdout)
        forecast.add_parses(captions(media))
    splits = divide(images, corpus, plan, ledger)
    forecast.warnings += split_warnings(splits, plan, count_heldout(images, plan.holdout))

    width = feature_width(plan.extractor) if plan.extractor else 0
    if plan.extractor:
        forecast.add_model("regions", plan.extractor, engine)
        rows = sum(len(record.boxes) + 1 for record in media)
        forecast.cache_bytes += cached_bytes(plan.extractor) * width * rows

    def shape(record: Media) -> Shape:
        return imported or Shape(len(record.boxes) + 1, width)

    for name, members in splits.images.items():
        novelty = splits.novelty_counts(name)
        forecast.splits[name] = {"media": len(members), "items": sum(novelty.values()), **novelty}
        for record, its_captions in members:
            texts = [caption.text.text for caption in its_captions for _ in caption.pairs]
            forecast.add_sample(texts, shape(record), has_boxes=True)
    return forecast


def _room_warnings(places: dict[str, Path], sizes: dict[str, int]) -> Iterator[str]:
    by_device = defaultdict(list)
    for name, place in places.items():
        by_device[_device(place)].append(name)
    for names in by_device.values():
        needed, free = sum(sizes[name] for name in names), _free(places[names[0]])
        if needed > free:
            yield (
                f"The disk of {' and '.join(str(places[name]) for name in names)} has too little "
                f"room: {byte_size(free)} free, for about {byte_size(needed)}."
            )


def _free(place: Path) -> int:
    return shutil.disk_usage(_nearest_existing(place)).free


def _device(place: Path) -> int:
    return _nearest_existing(place).stat().st_dev


def _nearest_existing(place: Path) -> Path:
    place = place.resolve()
    return next(path for path in (place, *place.parents) if path.exists())
