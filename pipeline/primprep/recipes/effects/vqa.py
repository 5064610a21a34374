"""Questions on images: their boxes, the boxes' features, and their similarity to key words."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from primprep.engine.results import Address, Results
from primprep.parts.part import split_name
from primprep.recipes.base.files import Files, OpenedFiles
from primprep.recipes.effects.recipe import EffectsRecipe, Scored
from primprep.recipes.images.imported_boxes import with_imported_boxes
from primprep.scoring.effects.similarities import (
    LabelMatches,
    PairScores,
    RandomScores,
    Similarities,
)
from primprep.scoring.effects.words import key_words
from primprep.settings import EffectsSettings
from primprep.sources.boxes import box_rows, check_boxes, with_a_region, with_grid, with_whole_image
from primprep.sources.corpus import Media, ReadOptions, drop_media
from primprep.sources.files.media import QUESTIONED_IMAGES
from primprep.sources.labelled import ALTERNATIVE_ANSWER
from primprep.sources.vqa.clevr import closure
from primprep.stages.crop_scores import score_crops
from primprep.stages.detections import with_detections
from primprep.stages.feature_import import Import
from primprep.stages.regions import Regions, embed_crops, extract_regions
from primprep.stages.text_embeddings import cosines, with_calibration
from primprep.writing.effect_samples import QuestionShard
from primschema._shared.console import warn
from primschema.errors import PrimError


class QuestionRecipe(EffectsRecipe):
    shard = QuestionShard
    scorers_without_a_model = ("labels", "random")
    overlap_remedy = "If the splits share images by design, pass `shared_images=True`."

    @staticmethod
    def implied_settings(given: Mapping[str, Any]) -> dict[str, Any]:
        implied = {}
        if given.get("profile") == "paper" and not given.get("features"):
            implied["regions"] = "detectron2"
        if given.get("boxes") == "none":  # Calibration compares regions, and would give all 0.
            implied["region_similarity"] = "cosine"
        return implied

    @staticmethod
    def check_settings(settings: EffectsSettings) -> None:
        if settings.videos:
            raise ValueError("`videos=` is for `task='tvg'`")
        if settings.val_compositions:
            raise ValueError("`val_compositions=` is for `task='tvg'`")
        settings.refuse_clip_seconds()
        if split_name(settings.scorer or "clip")[0] != "clip":
            settings.refuse_calibration()

    @property
    def read_options(self) -> ReadOptions:
        annotated = self.settings.boxes == "annotations" and not self.settings.features
        return replace(super().read_options, boxes="required" if annotated else "optional")

    def read(self) -> list[Media]:
        media, kept = super().read(), self.parts.keep_columns
        if self.settings.closure and not closure.ROLES.keys() & self.corpus.roles.keys():
            raise PrimError(
                f"`closure=` added no question to {self.corpus.name}. It needs CLEVR as the "
                "source, and files with answers."
            )
        if self.settings.shared_images:
            self.corpus = replace(self.corpus, shares_images=True)
        extras = (text.extra or () for record in media for text in record.texts)
        if ALTERNATIVE_ANSWER not in kept and any(ALTERNATIVE_ANSWER in keys for keys in extras):
            self.parts = replace(self.parts, keep_columns=[*kept, ALTERNATIVE_ANSWER])
        return media

    def check(self, media: list[Media], files: Files) -> list[Media]:
        models = self.models
        if models.store:
            media = files.with_features(media, models.store, models.features_model, self._fit)
        elif self.settings.boxes == "annotations":
            _require_boxes(media)
        sizes_known = all(record.size for record in media)
        needs_pixels = models.extractor or models.scorer_needs_pixels or self.parts.open_files
        if needs_pixels or not sizes_known:
            media = files.with_images(media, QUESTIONED_IMAGES)
        self.require_items(media)

        if not (models.store or models.detector):
            media = self._with_sound_boxes(self._with_chosen_boxes(media))
        elif isinstance(files, OpenedFiles):  # Only the files tell imported or detected boxes.
            if models.detector:
                media = with_detections(
                    media, files.images, models.detector, self.engine, self.ledger
                )
            media = self._with_sound_boxes(media)
        return media

    def _fit(self, imports: list[Import]) -> list[Media]:
        self.imported = {each.media.id: each.features for each in imports}
        if any(each.boxes is None for each in imports):
            warn("`features=` has no boxes, so its rows are taken in the annotated boxes' order.")
        return [record for each in imports if (record := with_imported_boxes(each, self.ledger))]

    def _with_chosen_boxes(self, media: list[Media]) -> list[Media]:
        remake = {"grid": with_grid, "none": with_whole_image}.get(self.settings.boxes)
        return [remake(record, self.ledger) for record in media] if remake else media

    def _with_sound_boxes(self, media: list[Media]) -> list[Media]:
        """Every image that is left has at least one box."""
        ledger, scorer = self.ledger, self.models.scorer
        media = [check_boxes(record, ledger) for record in media]
        if not self.models.store:
            media = [with_a_region(record, ledger) for record in media]
        for record in media:
            if not record.boxes:
                drop_media(ledger, record, "none of its imported boxes is sound")
        media = [record for record in media if record.boxes]
        self.require_items(media)
        if scorer.name == "labels" and not any(box.names for m in media for box in m.boxes):
            raise PrimError(
                "`scorer='labels'` needs boxes with names, and these have none. Use clip."
            )
        return media

    def score(self, media: list[Media], files: OpenedFiles, tagged: Results[str]) -> Scored:
        models, images, features = self.models, files.images, self.imported
        regions = {m.id: Regions(images[m.id], box_rows(m)) for m in media if m.id in images}
        rows = {m.id: [int(box.id) for box in m.boxes] for m in media} if models.store else {}
        if not models.scorer.encoder:
            similarities = self._without_embeddings(media, regions, tagged)
        elif models.scores_the_import:
            similarities = self._cosines(_key_words(media, tagged), features, rows)
        else:
            crops = embed_crops(regions, models.scorer.encoder, self.engine)
            similarities = self._cosines(_key_words(media, tagged), crops, {})
        if models.extractor:
            features = extract_regions(regions, models.extractor, self.engine)
        return Scored(media, features, similarities, rows)

    def _cosines(
        self,
        phrases: Mapping[str, list[str]],
        embeddings: Mapping[str, Address],
        rows: Mapping[str, list[int]],
    ) -> Mapping[str, Similarities]:
        encoder = self.models.scorer.encoder
        assert encoder
        found = cosines(embeddings, phrases, encoder, self.engine)
        if self.settings.region_similarity == "calibrated":
            found = with_calibration(found, encoder, self.engine)
        return {id_: replace(each, rows=rows.get(id_)) for id_, each in found.items()}

    def _without_embeddings(
        self, media: list[Media], regions: Mapping[str, Regions], tagged: Results[str]
    ) -> Mapping[str, Similarities]:
        scorer = self.models.scorer
        if scorer.name == "labels":
            return {m.id: LabelMatches([box.names for box in m.boxes]) for m in media}
        if scorer.name == "random":
            return {m.id: RandomScores(self.settings.seed, len(m.boxes)) for m in media}
        assert scorer.pair_scorer
        phrases = _key_words(media, tagged)
        scores = score_crops(regions, phrases, scorer.pair_scorer, self.engine)
        return {media_id: PairScores(scores[media_id], phrases[media_id]) for media_id in phrases}

    def count_rows(self, record: Media) -> int:
        return self.settings.max_detections if self.models.detector else len(record.boxes)

    def setting_warnings(self) -> Iterator[str]:
        if self.settings.boxes == "none":
            yield "With `boxes='none'` each image is one region, so every visual effect is 0.5."
        yield from super().setting_warnings()

    @property
    def recorded_settings(self) -> dict[str, Any]:
        settings, models = self.settings, self.models
        recorded = super().recorded_settings | {"stretched_images": settings.stretched_images}
        if models.scorer.encoder:
            recorded["region_similarity"] = settings.region_similarity
        if not models.store:
            recorded["features"] = models.extractor.record.name if models.extractor else "none"
            recorded["boxes"] = settings.boxes
        return recorded


def _require_boxes(media: list[Media]) -> None:
    """Every split needs some, or a model trained on objects would be tested on whole images."""
    splits = {record.split for record in media if record.texts}
    if bare := sorted(splits - {record.split for record in media if record.boxes}):
        raise PrimError(
            f"The source has no boxes in {', '.join(bare)}. Add its box annotations, import boxes "
            "with `features=`, or pass `boxes='detections'` (with `regions='detectron2'`) or "
            "`boxes='grid'`."
        )


def _key_words(media: list[Media], tagged: Results[str]) -> dict[str, list[str]]:
    """The key words of all the questions on each image, by media id."""
    questions = [(m.id, text.text) for m in media for text in m.texts]
    found: dict[str, set[str]] = {}
    parses = tagged.read((text for _, text in questions), "words", "xpos")
    for (media_id, _), parse in zip(questions, parses, strict=True):
        found.setdefault(media_id, set()).update(key_words(parse["words"], parse["xpos"]))
    return {media_id: sorted(words) for media_id, words in found.items() if words}
