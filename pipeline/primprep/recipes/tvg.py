"""The stages of `--task tvg`: clips, their features, and their similarity to each query."""

from collections.abc import Mapping

from primprep.engine.results import Address, read_rows
from primprep.recipes.effects_job import Job, Prepared
from primprep.scoring.effects.similarities import (
    MomentCosines,
    PairScores,
    RandomScores,
    Similarities,
)
from primprep.sources.corpus import Media, drop_media
from primprep.sources.files.media import MediaFile
from primprep.sources.moments import fit_moments
from primprep.stages.frames import embed_frames, extract_frames, score_frames
from primprep.stages.text_embeddings import cosines
from primprep.stages.videos import Clips, check_videos

MAX_DECODED_CLIPS = 1024


def prepare_tvg(job: Job, media: list[Media]) -> Prepared:
    settings, models, engine, ledger = job.settings, job.models, job.engine, job.ledger
    features: dict[str, Address] = {}
    counts: dict[str, int] = {}
    if models.store:
        imports = job.import_features(media)
        media = [imported.media for imported in imports]
        features = {imported.media.id: imported.features for imported in imports}
        counts = {imported.media.id: imported.rows for imported in imports}

    files: dict[str, MediaFile] = {}
    if needs_videos(job):
        folder = settings.videos and settings.videos.resolve()
        media, files = check_videos(media, folder, engine, ledger, settings.skip_missing)
    for record in media:
        if not record.duration:
            drop_media(ledger, record, "its duration is unknown; give it, or give --videos")
    media = [fit_moments(record, ledger) for record in media if record.duration]
    job.check(media)

    clips: dict[str, Clips] = {}
    for record in media:
        assert record.duration
        counts.setdefault(record.id, count_clips(record.duration, settings.clip_seconds))
        if record.id in files:
            clips[record.id] = Clips(files[record.id], record.duration, counts[record.id])

    tagged = job.tag(media)
    queries = {m.id: sorted({text.text for text in m.texts}) for m in media}
    queries = {media_id: texts for media_id, texts in queries.items() if texts}
    pictures = {} if models.scores_the_import else _run_scorer(job, clips, queries)
    if models.extractor:
        features = extract_frames(clips, models.extractor, engine)
    elif not models.store:
        features = pictures

    media = _without_broken(job, media, [pictures, {} if models.store else features])
    job.check(media)
    scored = features if models.scores_the_import else pictures
    return Prepared(media, tagged, features, _similarities(job, queries, scored, features, counts))


def needs_videos(job: Job) -> bool:
    return bool(job.settings.videos or job.models.scorer_needs_pixels or not job.models.store)


def count_clips(duration: float, clip_seconds: float) -> int:
    return max(round(min(duration / clip_seconds, MAX_DECODED_CLIPS)), 1)


def _run_scorer(
    job: Job, clips: Mapping[str, Clips], queries: Mapping[str, list[str]]
) -> dict[str, Address]:
    """Frame embeddings, or a pair scorer's scores, or nothing for a scorer with no model."""
    scorer = job.models.scorer
    if scorer.encoder:
        return embed_frames(clips, scorer.encoder, job.engine)
    return (
        score_frames(clips, queries, scorer.pair_scorer, job.engine) if scorer.pair_scorer else {}
    )


def _without_broken(job: Job, media: list[Media], decoded: list[dict[str, Address]]) -> list[Media]:
    """Damage inside a stream shows only when it is decoded."""
    faults = {
        media_id: row["fault"]
        for addresses in decoded
        for media_id, row in zip(addresses, read_rows(addresses.values(), "fault"), strict=True)
        if row["fault"]
    }
    for record in media:
        if record.id in faults:
            drop_media(job.ledger, record, faults[record.id])
    return [record for record in media if record.id not in faults]


def _similarities(
    job: Job,
    queries: Mapping[str, list[str]],
    pictures: Mapping[str, Address],
    features: Mapping[str, Address],
    counts: Mapping[str, int],
) -> Mapping[str, Similarities]:
    scorer = job.models.scorer
    if scorer.encoder:
        return cosines(pictures, queries, scorer.encoder, job.engine)
    if scorer.pair_scorer:
        return {id_: PairScores(pictures[id_], texts) for id_, texts in queries.items()}
    if scorer.name == "moment":
        return {id_: MomentCosines(features[id_]) for id_ in queries}
    assert scorer.name == "random"
    return {id_: RandomScores(job.settings.seed, counts[id_]) for id_ in queries}
