"""`primprep build`: captioned images to a dataset of compositions."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from primprep.backend import Backend
from primprep.engine.arrays import MatrixReader
from primprep.engine.cluster import Cluster
from primprep.engine.ledger import Ledger
from primprep.engine.output import replacing_dataset
from primprep.engine.results import Results
from primprep.engine.runner import Engine
from primprep.imports import FeatureStore, open_features
from primprep.language import find_parser
from primprep.language.synonyms import load_synonyms
from primprep.language.tokens import Parser
from primprep.recipes.common import Build, announce_sample, choose_cache, choose_precision
from primprep.sample import cached_sample
from primprep.settings import BuildSettings
from primprep.sources import read_corpus, recognise
from primprep.sources.corpus import Media, ReadOptions, captions
from primprep.stages.boxes import box_rows, check_boxes
from primprep.stages.composition_samples import CompositionShard
from primprep.stages.episode_drawing import EpisodeSource
from primprep.stages.episodes import EpisodeOptions, add_episodes
from primprep.stages.feature_rows import FeatureRows, fit_import
from primprep.stages.garbage import rare_collections
from primprep.stages.holdout import NAMED, Holdout, choose_pairs
from primprep.stages.image_lists import ImageLists, read_image_lists
from primprep.stages.images import Image, check_images
from primprep.stages.imported import import_features
from primprep.stages.media_files import CAPTIONED_IMAGES
from primprep.stages.parse import parse_stage, read_pairs
from primprep.stages.regions import Regions, extract_regions
from primprep.stages.seal import seal_dataset, write_rejects
from primprep.stages.shards import write_splits
from primprep.stages.splits import Caption, ParsedImage, Splits, count_heldout, split_images
from primprep.vision import find_region_extractor
from primprep.vision.regions import RegionExtractor
from primschema.errors import PrimError
from primschema.manifest import Manifest, RecordKind
from primschema.tables import COMPOSITION_ITEMS

_DATASET_OF_LAYOUT = {"coco": "compcoco", "flickr": "compflickr"}
_FEW_NOVEL_ITEMS = 100


class _Plan(NamedTuple):
    """All that can be checked in seconds, before the corpus is read or a worker starts."""

    settings: BuildSettings
    source: Path
    holdout: Holdout
    lists: ImageLists | None
    parser: Backend[Parser]
    extractor: Backend[RegionExtractor] | None
    store: FeatureStore | None


@rare_collections()
def build_compositions(settings: BuildSettings) -> Build:
    out = settings.out or Path("shards") / settings.dataset
    cache = choose_cache(settings, out)
    source = _choose_source(settings, cache)
    pairs = choose_pairs(settings.holdout)
    holdout = Holdout(pairs, load_synonyms(settings.synonyms))
    lists = read_image_lists(settings.image_lists, pairs) if settings.image_lists else None
    parser = find_parser(settings.parser)

    device = settings.device if parser.uses_gpu or settings.regions != "none" else "cpu"
    # The cluster closes first, so that no worker is still writing when a failed build is cleared.
    with (
        replacing_dataset(out) as folder,
        Cluster(settings.workers, settings.scheduler, device) as cluster,
    ):
        store = open_features(settings.features) if settings.features else None
        plan = _Plan(
            settings, source, holdout, lists, parser, _find_extractor(settings, cluster), store
        )
        engine = Engine(cluster, cache)
        manifest = _build(plan, engine, folder)
    return Build(out, manifest, engine.reports)


def _build(plan: _Plan, engine: Engine, folder: Path) -> Manifest:
    settings, ledger = plan.settings, Ledger()
    options = ReadOptions(
        images=settings.images and settings.images.resolve(),
        year=settings.year,
        boxes="required" if plan.extractor else "optional",
    )
    corpus = read_corpus(plan.source, ledger, options)
    media = corpus.media
    images: dict[str, Image] = {}
    if plan.extractor:
        media, images = check_images(media, CAPTIONED_IMAGES, engine, ledger, settings.skip_missing)
    features: dict[str, FeatureRows] = {}
    imported: dict[str, Any] = {}
    if plan.store:
        media, features, layout = fit_import(
            import_features(media, plan.store, engine, ledger, settings.skip_missing), ledger
        )
        imported = {"features": plan.store.origin | {"rows": layout}}
    else:
        media = [check_boxes(record, ledger) for record in media]
    ledger.enforce_budget(settings.drop_budget)

    parsed = engine.run(parse_stage(plan.parser), captions(media))
    parsed_images = list(_with_pairs(media, parsed, plan.holdout))
    heldout_counts = count_heldout(parsed_images, plan.holdout)
    splits = split_images(
        parsed_images, corpus.roles, plan.holdout, plan.lists, settings.seed, ledger
    )
    _require_items(splits, plan, ledger)
    if settings.shots:
        _require_shots(splits, settings.shots)

    if plan.extractor:
        # Every image, whatever its split, so that other held-out pairs rerun no model.
        regions = {m.id: Regions(images[m.id], box_rows(m, whole_image=True)) for m in media}
        addresses = extract_regions(regions, plan.extractor, engine)
        features = {media_id: FeatureRows(address) for media_id, address in addresses.items()}
    records, files = write_splits(
        folder,
        splits.images,
        lambda _, members: CompositionShard(members, splits, parsed, features),
        COMPOSITION_ITEMS,
        settings.shard_size,
        engine.cluster,
    )

    backends = {"parser": plan.parser, "regions": plan.extractor}
    statistics: dict[str, Any] = {"heldout": heldout_counts}
    if plan.lists:
        statistics["disagreements"] = dict(sorted(splits.disagreements.items()))
    manifest = Manifest(
        task="compositions",
        name="sample" if corpus.name == "sample" else settings.dataset,
        corpus=corpus.name,
        credit=corpus.credit,
        feature_dim=MatrixReader()(features[media[0].id].address).shape[1] if features else 0,
        settings=_recorded_settings(plan) | imported,
        models={role: backend.record for role, backend in backends.items() if backend},
        counts=ledger.close(_count_kept(splits)),
        splits={
            name: record.model_copy(update={"novelty": splits.novelty_counts(name)})
            for name, record in records.items()
        },
        statistics=statistics,
        warnings=list(_warnings(splits, plan, heldout_counts)),
        files=files | write_rejects(folder, ledger),
    )
    episodes = EpisodeOptions(
        plan.holdout.synonyms, settings.shots, settings.episodes, settings.seed
    )
    return seal_dataset(folder, add_episodes(folder, manifest, episodes, engine))


def _choose_source(settings: BuildSettings, cache: Path) -> Path:
    if settings.source is None:
        announce_sample()
        return cached_sample(cache)
    layout, root = recognise(settings.source)
    fitting = _DATASET_OF_LAYOUT.get(layout, settings.dataset)
    if settings.dataset not in (fitting, "custom"):
        raise PrimError(f"{root} is in the {layout} layout. Use `primprep build {fitting}`.")
    return root


def _find_extractor(settings: BuildSettings, cluster: Cluster) -> Backend[RegionExtractor] | None:
    if settings.regions == "none":
        return None
    precision = choose_precision(settings, cluster)
    return find_region_extractor(
        settings.regions, weights=settings.region_weights, precision=precision
    )


def _with_pairs(
    media: list[Media], parsed: Results[str], holdout: Holdout
) -> Iterator[ParsedImage]:
    pairs = read_pairs(parsed, captions(media))
    for record in media:
        yield ParsedImage(record, [Caption.of(text, next(pairs), holdout) for text in record.texts])


def _require_items(splits: Splits, plan: _Plan, ledger: Ledger) -> None:
    for split in ("train", "test"):
        if not splits.images[split]:
            raise PrimError(
                f"{plan.source} gives no {split} items ({ledger.summary('media')}). A dataset "
                "needs training and test images with an adjective-noun or verb-noun pair; "
                "`primprep pairs` shows what the captions hold."
            )


def _require_shots(splits: Splits, shots: int) -> None:
    """Episodes are drawn last, but their refusal should not wait for hours of features."""
    items = (
        (image.media.id, (pair.modifier, pair.noun, pair.kind))
        for image in splits.images["train"]
        for caption in image.captions
        for pair in caption.pairs
    )
    EpisodeSource(items, splits.holdout.synonyms).choose_shots(shots)


def _count_kept(splits: Splits) -> dict[RecordKind, int]:
    images = [image for split in splits.images.values() for image in split]
    return {
        "media": len(images),
        "text": sum(len(image.captions) for image in images),
        "box": sum(len(image.media.boxes) for image in images),
    }


def _recorded_settings(plan: _Plan) -> dict[str, Any]:
    """What decides the dataset, with the content of files in place of their paths."""
    settings = plan.settings
    return {
        **settings.model_dump(include={"seed", "skip_missing", "shard_size", "drop_budget"}),
        "parser": plan.parser.record.name,
        "regions": plan.extractor.record.name if plan.extractor else "none",
        "holdout": settings.holdout if settings.holdout in NAMED else "file",
        "synonyms": "file" if settings.synonyms else "builtin",
        "synonym_lists": {
            group: {head: list(words) for head, words in lists.items()}
            for group, lists in asdict(plan.holdout.synonyms).items()
        },
        "image_lists": plan.lists and plan.lists.digest,
        "heldout_pairs": plan.holdout.lemmas,
    }


def _warnings(
    splits: Splits, plan: _Plan, counts: dict[str, dict[str, list[int]]]
) -> Iterator[str]:
    for disagreement, count in sorted(splits.disagreements.items()):
        yield f"The image lists were followed, with {count:,} {disagreement}."
    absent = [pair for pair in counts if not any(images for images, _ in counts[pair].values())]
    if absent and plan.settings.holdout not in NAMED:
        yield f"No caption has these held-out pairs (write them as lemmas): {', '.join(absent)}."
    if not splits.images["val"]:
        yield "The val split is empty, so nothing can choose a checkpoint."
    if (novel := splits.novelty_counts("test")["novel"]) < _FEW_NOVEL_ITEMS:
        yield f"The test split has only {novel} novel items, so scores on them mean little."
