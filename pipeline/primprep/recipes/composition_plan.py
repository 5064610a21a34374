"""What `primprep build` can check in seconds, before the corpus is read or a worker starts."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from primprep.engine.backend import Backend
from primprep.engine.cluster import Cluster
from primprep.language import find_parser
from primprep.language.synonyms import load_synonyms
from primprep.language.tokens import Parser
from primprep.recipes.common import announce_sample, choose_precision
from primprep.sample import cached_sample
from primprep.settings import BuildSettings
from primprep.sources import recognise
from primprep.sources.corpus import ReadOptions
from primprep.sources.features import FeatureStore, open_features
from primprep.splits.exported import ExportedSplit, read_exported_split
from primprep.splits.holdout import NAMED, Holdout, choose_pairs
from primprep.splits.image_lists import ImageLists, read_image_lists
from primprep.vision import find_features_model, find_region_extractor
from primprep.vision.clip import ClipBackend
from primprep.vision.regions import RegionExtractor
from primschema.errors import PrimError

_DATASET_OF_LAYOUT = {"coco": "compcoco", "flickr": "compflickr"}
_RECORDED = {"seed", "skip_missing", "shard_size", "drop_budget", "boxes", "stretched_images"}


class Plan(NamedTuple):
    settings: BuildSettings
    source: Path
    holdout: Holdout
    lists: ImageLists | ExportedSplit | None
    parser: Backend[Parser]
    extractor: Backend[RegionExtractor] | None = None
    store: FeatureStore | None = None
    features_model: ClipBackend | None = None

    @classmethod
    def of(cls, settings: BuildSettings, cache: Path) -> "Plan":
        source = _choose_source(settings, cache)
        return cls(settings, source, *_choose_split(settings), find_parser(settings.parser))

    def cluster(self) -> Cluster:
        settings = self.settings
        device = settings.device if self.parser.uses_gpu or settings.regions != "none" else "cpu"
        return Cluster(settings.workers, settings.scheduler, device)

    def with_features(self, cluster: Cluster) -> "Plan":
        """Apart from the rest, as a model's precision depends on the cluster's devices."""
        settings = self.settings
        if settings.features:
            # It embeds only a few drawn pictures, so neither a GPU nor half precision would help.
            made_by = settings.features_model
            model = find_features_model(made_by, "fp32") if made_by else None
            return self._replace(store=open_features(settings.features), features_model=model)
        if settings.regions == "none":
            return self
        extractor = find_region_extractor(
            settings.regions,
            weights=settings.region_weights,
            precision=choose_precision(settings, cluster),
        )
        return self._replace(extractor=extractor)

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            images=self.settings.images and self.settings.images.resolve(),
            year=self.settings.year,
            boxes="required" if self.extractor and self.settings.boxes != "none" else "optional",
        )

    @property
    def recorded_settings(self) -> dict[str, Any]:
        """What decides the dataset, with the content of files in place of their paths."""
        settings, exported = self.settings, isinstance(self.lists, ExportedSplit)
        return {
            **settings.model_dump(include=_RECORDED),
            **({"features_model": self.features_model.record.name} if self.features_model else {}),
            "parser": self.parser.record.name,
            "regions": self.extractor.record.name if self.extractor else "none",
            "holdout": settings.holdout if settings.holdout in NAMED and not exported else "file",
            "synonyms": "file" if settings.synonyms or exported else "builtin",
            "synonym_lists": {
                group: {head: list(words) for head, words in lists.items()}
                for group, lists in asdict(self.holdout.synonyms).items()
            },
            "image_lists": self.lists and self.lists.digest,
            "heldout_pairs": self.holdout.lemmas,
        }


def _choose_source(settings: BuildSettings, cache: Path) -> Path:
    if settings.source is None:
        announce_sample()
        return cached_sample(cache)
    layout, root = recognise(settings.source)
    fitting = _DATASET_OF_LAYOUT.get(layout, settings.dataset)
    if settings.dataset not in (fitting, "custom"):
        raise PrimError(f"{root} is in the {layout} layout. Use `primprep build {fitting}`.")
    return root


def _choose_split(settings: BuildSettings) -> tuple[Holdout, ImageLists | ExportedSplit | None]:
    path = settings.image_lists
    exported = read_exported_split(path) if path else None
    if exported is None:
        pairs = choose_pairs(settings.holdout)
        holdout = Holdout(pairs, load_synonyms(settings.synonyms))
        return holdout, read_image_lists(path, pairs) if path else None

    if exported.synonyms is None:
        raise PrimError(
            f"--image-lists {path} is the split of a {exported.task} dataset. `primprep effects` "
            f"makes it again from the same source, with --seed {exported.seed}."
        )
    holdout = Holdout(exported.heldout_pairs, exported.synonyms)
    given = Holdout(
        choose_pairs(settings.holdout)
        if "holdout" in settings.model_fields_set
        else holdout.lemmas,
        load_synonyms(settings.synonyms) if settings.synonyms else holdout.synonyms,
    )
    if given.lemmas != holdout.lemmas:
        raise PrimError(
            f"--image-lists {path} has other held-out pairs or synonyms than those given. Leave "
            "out --holdout and --synonyms, and its own are used."
        )
    return holdout, exported
