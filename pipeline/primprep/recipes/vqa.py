"""The stages of `--task vqa`: boxes, their features, and their similarity to key words."""

from collections.abc import Mapping
from dataclasses import replace

from primprep.engine.results import Address, Results
from primprep.recipes.effects_job import Job, Prepared
from primprep.recipes.imported_boxes import with_imported_boxes
from primprep.scoring.effects.similarities import (
    LabelMatches,
    PairScores,
    RandomScores,
    Similarities,
)
from primprep.scoring.effects.words import key_words
from primprep.sources.boxes import box_rows, check_boxes, with_a_region, with_grid, with_whole_image
from primprep.sources.corpus import Media, drop_media
from primprep.sources.files.media import QUESTIONED_IMAGES
from primprep.stages.crop_scores import score_crops
from primprep.stages.detections import with_detections
from primprep.stages.images import Image, check_images
from primprep.stages.regions import Regions, embed_crops, extract_regions
from primprep.stages.text_embeddings import cosines, with_calibration
from primschema._shared.console import warn
from primschema.errors import PrimError


def prepare_vqa(job: Job, media: list[Media]) -> Prepared:
    settings, models, engine, ledger = job.settings, job.models, job.engine, job.ledger
    features: dict[str, Address] = {}
    if models.store:
        imports = job.import_features(media)
        features = {imported.media.id: imported.features for imported in imports}
        if any(imported.boxes is None for imported in imports):
            warn("--features has no boxes, so its rows are taken in the annotated boxes' order.")
        media = [record for each in imports if (record := with_imported_boxes(each, ledger))]
    require_boxes(job, media)

    images: dict[str, Image] = {}
    if needs_images(job, media):
        media, images = check_images(
            media,
            QUESTIONED_IMAGES,
            engine,
            ledger,
            settings.skip_missing,
            settings.stretched_images,
        )
    job.check(media)
    media = _settle_boxes(job, media, images)
    job.check(media)
    if models.scorer.name == "labels" and not any(b.names for m in media for b in m.boxes):
        raise PrimError("--scorer labels needs boxes with names, and these have none. Use clip.")

    tagged = job.tag(media)
    regions = {m.id: Regions(images[m.id], box_rows(m)) for m in media if m.id in images}
    rows = {m.id: [int(box.id) for box in m.boxes] for m in media} if models.store else {}
    if not models.scorer.encoder:
        similarities = _without_embeddings(job, media, regions, tagged)
    elif models.scores_the_import:
        similarities = _cosines(job, _key_words(media, tagged), features, rows)
    else:
        crops = embed_crops(regions, models.scorer.encoder, engine)
        similarities = _cosines(job, _key_words(media, tagged), crops, {})
    if models.extractor:
        features = extract_regions(regions, models.extractor, engine)
    return Prepared(media, tagged, features, similarities, rows)


def require_boxes(job: Job, media: list[Media]) -> None:
    """In every split, or a model that trained on objects would be tested on whole images."""
    if job.settings.boxes != "annotations" or job.models.store:
        return
    splits = {record.split for record in media if record.texts}
    if bare := sorted(splits - {record.split for record in media if record.boxes}):
        raise PrimError(
            f"The source has no boxes in {', '.join(bare)}. Add its box annotations, import boxes "
            "with --features, or pass --boxes detections (with --regions detectron2) or --boxes "
            "grid."
        )


def needs_images(job: Job, media: list[Media]) -> bool:
    has_a_model = job.models.extractor or job.models.scorer_needs_pixels
    return bool(has_a_model) or not all(record.size for record in media)


def _settle_boxes(job: Job, media: list[Media], images: Mapping[str, Image]) -> list[Media]:
    """Leave every image with at least one sound box."""
    ledger = job.ledger
    if job.models.detector:
        media = with_detections(media, images, job.models.detector, job.engine, ledger)
    elif job.settings.boxes == "grid":
        media = [with_grid(record, ledger) for record in media]
    elif job.settings.boxes == "none":
        media = [with_whole_image(record, ledger) for record in media]
    media = [check_boxes(record, ledger) for record in media]
    if not job.models.store:
        return [with_a_region(record, ledger) for record in media]
    for record in media:
        if not record.boxes:
            drop_media(ledger, record, "none of its imported boxes is sound")
    return [record for record in media if record.boxes]


def _key_words(media: list[Media], tagged: Results[str]) -> dict[str, list[str]]:
    """Those of all the questions on each image, by media id."""
    questions = [(m.id, text.text) for m in media for text in m.texts]
    found: dict[str, set[str]] = {}
    parses = tagged.read((text for _, text in questions), "words", "xpos")
    for (media_id, _), parse in zip(questions, parses, strict=True):
        found.setdefault(media_id, set()).update(key_words(parse["words"], parse["xpos"]))
    return {media_id: sorted(words) for media_id, words in found.items() if words}


def _cosines(
    job: Job,
    phrases: Mapping[str, list[str]],
    embeddings: Mapping[str, Address],
    rows: Mapping[str, list[int]],
) -> Mapping[str, Similarities]:
    encoder = job.models.scorer.encoder
    assert encoder
    found = cosines(embeddings, phrases, encoder, job.engine)
    if job.settings.region_similarity == "calibrated":
        found = with_calibration(found, encoder, job.engine)
    return {media_id: replace(each, rows=rows.get(media_id)) for media_id, each in found.items()}


def _without_embeddings(
    job: Job, media: list[Media], regions: Mapping[str, Regions], tagged: Results[str]
) -> Mapping[str, Similarities]:
    scorer = job.models.scorer
    if scorer.name == "labels":
        return {m.id: LabelMatches([box.names for box in m.boxes]) for m in media}
    if scorer.name == "random":
        return {m.id: RandomScores(job.settings.seed, len(m.boxes)) for m in media}
    assert scorer.pair_scorer
    phrases = _key_words(media, tagged)
    scores = score_crops(regions, phrases, scorer.pair_scorer, job.engine)
    return {media_id: PairScores(scores[media_id], phrases[media_id]) for media_id in phrases}
