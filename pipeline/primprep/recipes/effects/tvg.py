"""Queries on videos: their clips, the clips' features, and their similarity to each query."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from primprep.engine.results import Address, Results, read_rows
from primprep.recipes.base.files import Files, OpenedFiles
from primprep.recipes.effects.recipe import EffectsRecipe, Scored
from primprep.scoring import Scorer
from primprep.scoring.effects.similarities import (
    MomentCosines,
    PairScores,
    RandomScores,
    Similarities,
)
from primprep.settings import EffectsSettings
from primprep.sources.corpus import Media, drop_media
from primprep.sources.moments import doubt_of_units, fit_moments
from primprep.stages.feature_import import Import
from primprep.stages.frames import (
    embed_frames,
    extract_frames,
    score_and_extract_frames,
    score_frames,
)
from primprep.stages.text_embeddings import cosines
from primprep.stages.videos import Clips
from primprep.tasks import Task
from primprep.writing.effect_samples import QueryShard
from primschema.errors import PrimError

MAX_DECODED_CLIPS = 1024


class GroundingRecipe(EffectsRecipe):
    shard = QueryShard
    scorers_without_a_model = ("moment", "random")
    row_bytes = 33  # A clip's start and end.

    def __init__(self, task: Task, settings: EffectsSettings) -> None:
        super().__init__(task, settings)
        self._imported_rows: dict[str, int] = {}

    @staticmethod
    def implied_settings(given: Mapping[str, Any]) -> dict[str, Any]:
        as_the_paper = given.get("profile") == "paper"
        return {"scorer": given.get("features_model") or "tcl"} if as_the_paper else {}

    @staticmethod
    def check_settings(settings: EffectsSettings) -> None:
        if settings.images or settings.closure or settings.boxes != "annotations":
            raise ValueError("`images=`, `closure=` and `boxes=` are for `task='vqa'`")
        if settings.stretched_images:
            raise ValueError("`stretched_images=` is for `task='vqa'`")
        if settings.regions == "none" and not settings.features:
            raise ValueError(
                "`task='tvg'` needs features: give `features=`, or leave out `regions=`"
            )
        if settings.features:
            settings.refuse_clip_seconds()
        settings.refuse_calibration()

    @property
    def media_folders(self) -> dict[str, Path | None]:
        videos = self.settings.videos and self.settings.videos.resolve()
        return super().media_folders | {"videos": videos}

    def default_scorer(self) -> str:
        return "moment" if self.settings.features and not self.settings.videos else "clip"

    def scorer_gives_features(self, scorer: Scorer) -> bool:
        # A CLIP scorer embeds every frame anyway, and those embeddings make good features.
        return bool(scorer.encoder) and "regions" not in self.settings.model_fields_set

    def check(self, media: list[Media], files: Files) -> list[Media]:
        models, ledger = self.models, self.ledger
        if models.store:
            media = files.with_features(media, models.store, models.features_model, self._fit)
        needs_pixels = models.scorer_needs_pixels or self.parts.open_files or not models.store
        if self.settings.videos or needs_pixels:
            media = files.with_videos(media, self.media_folders["videos"])
        for record in media:
            if not record.duration:
                drop_media(ledger, record, "its duration is unknown; give it, or give `videos=`")
        doubt = doubt_of_units(media)
        media = [fit_moments(record, ledger) for record in media if record.duration]
        try:
            self.require_items(media)
        except PrimError as error:
            raise PrimError(f"{doubt}\n{error}") if doubt else error from None
        self.warnings += [doubt] if doubt else []
        return media

    def _fit(self, imports: list[Import]) -> list[Media]:
        self.imported = {each.media.id: each.features for each in imports}
        self._imported_rows = {each.media.id: each.rows for each in imports}
        return [each.media for each in imports]

    def count_rows(self, record: Media) -> int:
        assert record.duration
        return count_clips(record.duration, self.settings.clip_seconds)

    def score(self, media: list[Media], files: OpenedFiles, tagged: Results[str]) -> Scored:
        models, features = self.models, self.imported
        counts = self._imported_rows or {m.id: self.count_rows(m) for m in media}
        clips = {
            m.id: Clips(files.videos[m.id], m.duration, counts[m.id])
            for m in media
            if m.duration and m.id in files.videos
        }
        queries = {m.id: sorted({text.text for text in m.texts}) for m in media if m.texts}
        scorer, extractor = models.scorer, models.extractor
        model = None if models.scores_the_import else scorer.encoder or scorer.pair_scorer
        if model and extractor and not model.is_same_model(extractor):
            texts = queries if scorer.pair_scorer else None
            pictures, features = score_and_extract_frames(
                clips, texts, model, extractor, self.engine
            )
        else:
            pictures = self._run_scorer(clips, queries) if model else {}
            if extractor:
                features = extract_frames(clips, extractor, self.engine)
            elif not models.store:
                features = pictures

        media = self._without_damaged(media, [pictures, {} if models.store else features])
        self.require_items(media)
        scored = features if models.scores_the_import else pictures
        return Scored(media, features, self._similarities(queries, scored, features, counts))

    def _run_scorer(
        self, clips: Mapping[str, Clips], queries: Mapping[str, list[str]]
    ) -> dict[str, Address]:
        """Frame embeddings, or a pair scorer's scores, or nothing for a scorer with no model."""
        scorer = self.models.scorer
        if scorer.encoder:
            return embed_frames(clips, scorer.encoder, self.engine)
        if scorer.pair_scorer:
            return score_frames(clips, queries, scorer.pair_scorer, self.engine)
        return {}

    def _without_damaged(
        self, media: list[Media], decoded: list[dict[str, Address]]
    ) -> list[Media]:
        """Damage inside a stream shows only when it is decoded."""
        faults = {
            media_id: row["fault"]
            for addresses in decoded
            for media_id, row in zip(addresses, read_rows(addresses.values(), "fault"), strict=True)
            if row["fault"]
        }
        for record in media:
            if record.id in faults:
                drop_media(self.ledger, record, faults[record.id])
        return [record for record in media if record.id not in faults]

    def _similarities(
        self,
        queries: Mapping[str, list[str]],
        pictures: Mapping[str, Address],
        features: Mapping[str, Address],
        counts: Mapping[str, int],
    ) -> Mapping[str, Similarities]:
        scorer = self.models.scorer
        if scorer.encoder:
            return cosines(pictures, queries, scorer.encoder, self.engine)
        if scorer.pair_scorer:
            return {id_: PairScores(pictures[id_], texts) for id_, texts in queries.items()}
        if scorer.name == "moment":
            return {id_: MomentCosines(features[id_]) for id_ in queries}
        assert scorer.name == "random"
        return {id_: RandomScores(self.settings.seed, counts[id_]) for id_ in queries}

    def setting_warnings(self) -> Iterator[str]:
        yield from super().setting_warnings()
        if self.settings.visual_effects == "all":
            yield "The val and test splits have visual effects, which give their moments away."

    @property
    def recorded_settings(self) -> dict[str, Any]:
        models, recorded = self.models, super().recorded_settings
        if models.store:
            return recorded
        features = models.extractor.record.name if models.extractor else models.scorer.name
        return recorded | {"features": features, "clip_seconds": self.settings.clip_seconds}


def count_clips(duration: float, clip_seconds: float) -> int:
    return max(round(min(duration / clip_seconds, MAX_DECODED_CLIPS)), 1)
