"""From captioned images to a dataset of compositions."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from primprep.engine.results import Results
from primprep.recipes.base.estimate import Estimate
from primprep.recipes.base.files import OpenedFiles
from primprep.recipes.compositions.split_choice import choose_split
from primprep.recipes.images.recipe import ImageRecipe
from primprep.settings import BuildSettings
from primprep.sources import recognise
from primprep.sources.corpus import Media, captions
from primprep.splits.compositions import (
    ParsedImage,
    Splits,
    count_heldout,
    limit_pairs,
    split_images,
    with_pairs,
)
from primprep.splits.episodes import EpisodeSource, item_table
from primprep.splits.evidence import Evidence
from primprep.splits.exported import CompositionSplit
from primprep.splits.holdout import NAMED, Holdout
from primprep.splits.validation_pairs import choose_validation_pairs, hold_out_for_validation
from primprep.stages.episodes import EpisodeOptions
from primprep.tasks import Task
from primprep.vision.clip import ClipBackend
from primprep.writing.composition_samples import CompositionShard
from primprep.writing.episodes import add_episodes
from primprep.writing.phrases import add_phrases
from primschema.errors import PrimError
from primschema.manifest import Manifest, ModelRecord

_DATASET_OF_LAYOUT = {"coco": "compcoco", "flickr": "compflickr"}
_FEW_NOVEL_ITEMS = 100
_CLIP_CAVEAT = (
    "Published CLIP models learnt from web captions, which very likely hold the held-out pairs."
)


class CompositionRecipe(ImageRecipe[BuildSettings]):
    def __init__(self, task: Task, settings: BuildSettings) -> None:
        super().__init__(task, settings)
        self.holdout, self.lists = choose_split(settings)
        self.exported = self.lists if isinstance(self.lists, CompositionSplit) else None
        self.statistics: dict[str, Any] = {}

    def choose_source(self) -> Path:
        if self.settings.source and not self.parts.reader:
            layout, root = recognise(self.settings.source)
            fitting = _DATASET_OF_LAYOUT.get(layout, self.settings.dataset)
            if self.settings.dataset not in (fitting, "custom"):
                raise PrimError(f"{root} is in the {layout} layout. Build {fitting} from it.")
        return super().choose_source()

    def read(self) -> list[Media]:
        media = super().read()
        if self.exported and not self.settings.skip_missing:
            self.exported.require_media(media)
        return media

    def write(self, media: list[Media], files: OpenedFiles, folder: Path) -> Manifest:
        settings = self.settings
        parsed = self.parse(media)
        splits = self._split(media, parsed)
        # Every image gets features, whatever its split, so other held-out pairs rerun no model.
        self.extract_features(media, files)

        records, written = self.write_shards(
            folder,
            splits.images,
            lambda name, members: CompositionShard(members, splits, name, parsed, self.features),
            media_of=lambda image: image.media,
        )
        manifest = self.manifest(
            folder,
            written,
            (
                replace(image.media, texts=[caption.text for caption in image.captions])
                for images in splits.images.values()
                for image in images
            ),
            name="sample" if self.corpus.name == "sample" else settings.dataset,
            feature_dim=self.feature_dim,
            settings=self.recorded_settings | self._optional_settings(splits),
            models={role: _with_caveat(model) for role, model in self.recorded_models.items()},
            splits={
                name: record.model_copy(update={"novelty": splits.novelty_counts(name)})
                for name, record in records.items()
            },
            statistics=self.statistics,
        )
        if isinstance(embedder := self.features_model or self.extractor, ClipBackend):
            training = (self.features[image.media.id] for image in splits.images["train"])
            manifest = add_phrases(folder, manifest, training, embedder, self.engine)
        episodes = EpisodeOptions(
            self.holdout.synonyms, settings.shots, settings.episodes, settings.seed
        )
        return add_episodes(folder, manifest, episodes, self.engine)

    def estimate(self, media: list[Media], estimate: Estimate) -> None:
        estimate.add_parsing(self.parser, captions(media))
        # The splits depend on the captions' pairs, so parsing does run, and stays in the cache.
        splits = self._split(media, self.parse(media))
        shape_of = self.estimate_features(media, estimate)
        for name, images in splits.images.items():
            novelty = splits.novelty_counts(name)
            estimate.splits[name] = {
                "media": len(images),
                "items": sum(novelty.values()),
                **novelty,
            }
            for record, its_captions in images:
                texts = [caption.text.text for caption in its_captions for _ in caption.pairs]
                estimate.add_sample(texts, shape_of(record), has_boxes=True)

    def _split(self, media: list[Media], parsed: Results[str]) -> Splits:
        settings, ledger = self.settings, self.ledger
        images = with_pairs(media, parsed, self.holdout)
        self.statistics["heldout"] = count_heldout(images, self.holdout)
        images, dropped = limit_pairs(images, ledger)
        ledger.enforce_budget(settings.drop_budget)
        evidence = Evidence(images, dropped + self._filtered_out(), settings.cautious)
        roles = self.corpus.roles
        splits = split_images(
            images,
            roles,
            self.holdout,
            self.lists,
            settings.seed,
            ledger,
            evidence.against(self.holdout),
            test_removed=settings.removed_images == "test",
        )
        if self.exported and self.exported.val_pairs:
            hold_out_for_validation(splits, self.exported.val_pairs)
        elif settings.val_compositions:
            pairs = choose_validation_pairs(splits)
            also = evidence.against(Holdout(pairs, self.holdout.synonyms))
            hold_out_for_validation(splits, pairs, also)
        for split in ("train", "test"):
            if not splits.images[split]:
                raise PrimError(
                    f"{self.source} gives no {split} items ({ledger.summary('media')}). A dataset "
                    "needs training and test images with an adjective-noun or verb-noun pair; "
                    "`primprep pairs` shows what the captions hold."
                )
        if settings.shots:
            # Episodes are drawn last. Refuse too many shots now, before hours go on features.
            items = item_table((item[0], item[2:]) for item in splits.items("train"))
            EpisodeSource(items, self.holdout.synonyms).choose_shots(settings.shots)

        if self.lists:
            self.statistics["disagreements"] = dict(sorted(splits.disagreements.items()))
        self.warnings += self._split_warnings(splits)
        return splits

    def _filtered_out(self) -> list[ParsedImage]:
        if not self.filtered_out:
            return []
        return with_pairs(self.filtered_out, self.parse(self.filtered_out), self.holdout)

    def _split_warnings(self, splits: Splits) -> Iterator[str]:
        for disagreement, count in sorted(splits.disagreements.items()):
            yield f"The image lists were followed, with {count:,} {disagreement}."
        if self.exported:
            for split in splits.images:
                yield from self.exported.differences(split, splits.items(split))
        absent = ", ".join(
            pair
            for pair, counts in self.statistics["heldout"].items()
            if not any(images for images, _ in counts.values())
        )
        if absent and self.settings.holdout not in NAMED:
            yield (
                f"No caption has these held-out pairs (write them as lemmas): {absent}. The "
                "modifier comes first, unless a table's columns are titled noun and modifier."
            )
        if not splits.images["val"]:
            yield "The val split is empty, so nothing can choose a checkpoint."
        if (novel := splits.novelty_counts("test")["novel"]) < _FEW_NOVEL_ITEMS:
            yield f"The test split has only {novel} novel items, so scores on them mean little."

    @property
    def recorded_settings(self) -> dict[str, Any]:
        settings = self.settings
        is_named = settings.holdout in NAMED and not self.exported
        return super().recorded_settings | {
            "holdout": settings.holdout if is_named else "file",
            "synonyms": "file" if settings.synonyms or self.exported else "builtin",
            "synonym_lists": {
                group: {head: list(words) for head, words in lists.items()}
                for group, lists in asdict(self.holdout.synonyms).items()
            },
            "image_lists": self.lists and self.lists.digest,
            "heldout_pairs": self.holdout.lemmas,
        }

    def _optional_settings(self, splits: Splits) -> dict[str, Any]:
        """These are recorded only if they are used, so other manifests stay as they were."""
        recorded: dict[str, Any] = {}
        if self.settings.removed_images != "drop":
            recorded["removed_images"] = self.settings.removed_images
        if self.settings.cautious or (self.exported and self.exported.cautious):
            recorded["cautious"] = True
        if splits.val_holdout:
            recorded["val_pairs"] = splits.val_holdout.lemmas
        return recorded


def _with_caveat(model: ModelRecord) -> ModelRecord:
    is_clip = model.name.startswith("clip:")
    return model.model_copy(update={"caveats": [_CLIP_CAVEAT]}) if is_clip else model
