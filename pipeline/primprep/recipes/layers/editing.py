"""Add layers to a dataset, and remove them."""

from functools import partial

from primprep.audit.media_files import find_media_files, source_records
from primprep.recipes.base.built import BuiltDataset
from primprep.recipes.base.engine import new_engine
from primprep.recipes.base.revision import folder_of, revising
from primprep.recipes.layers.job import Source
from primprep.recipes.layers.making import find_maker, make_layer, remove_from
from primprep.settings import LayerSettings, RemoveLayerSettings
from primschema import Dataset
from primschema.manifest import LAYERS_FOLDER


def add_layer(settings: LayerSettings) -> BuiltDataset:
    out = folder_of(settings.dataset)
    dataset = Dataset(out)
    if dataset.manifest.settings.get("stretched_images"):
        settings = settings.model_copy(update={"stretched_images": True})
    by_rules = settings.kind == "negatives" and settings.filler == "rules"
    has_model = settings.kind != "images" and not (settings.features or by_rules)
    engine = new_engine(settings, uses_gpu=has_model)
    folders = settings.source, settings.images, settings.videos
    source = Source(
        partial(find_media_files, dataset, *folders, engine.cache),
        partial(source_records, dataset, settings.source),
    )

    with engine.cluster:
        maker = find_maker(settings, engine.cluster)
        # The cluster closes first, so no worker is still writing when a failed layer is cleared.
        with revising(out, f"{LAYERS_FOLDER}/{maker.name}") as revision, engine.cluster:
            make_layer(maker, Dataset(out), revision, engine, source)
    return BuiltDataset(out, engine.reports, *folders)


def remove_layer(settings: RemoveLayerSettings) -> Dataset:
    out = folder_of(settings.dataset)
    with revising(out, f"{LAYERS_FOLDER}/{settings.name}") as revision:
        if settings.name not in revision.manifest.layers:
            Dataset(out).layer(settings.name)  # Raises, and names the layers that there are.
        remove_from(settings.name, revision)
    return Dataset(out)
