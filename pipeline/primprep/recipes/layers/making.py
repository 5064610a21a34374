"""Choose the maker of a layer, and run it on a copy of a dataset."""

from primprep.engine.cluster import Cluster
from primprep.engine.runner import Engine
from primprep.parts.part import split_name
from primprep.recipes.base.revision import Revision
from primprep.recipes.layers.columns import Columns
from primprep.recipes.layers.features import ComputedFeatures, ImportedFeatures
from primprep.recipes.layers.job import LayerJob, Source
from primprep.recipes.layers.maker import LayerMaker, taken_keys
from primprep.recipes.layers.negatives import Negatives
from primprep.recipes.layers.pictures import Pictures
from primprep.settings import DatasetSettings, LayerSettings, MediaSettings
from primprep.settings.common import PartSetting
from primschema import Dataset, PrimError
from primschema._shared.console import say, warn


def find_maker(settings: LayerSettings, cluster: Cluster) -> LayerMaker:
    if settings.kind == "images":
        return Pictures(settings, cluster)
    if settings.kind == "features":
        return (ImportedFeatures if settings.features else ComputedFeatures)(settings, cluster)
    if settings.kind == "negatives":
        return Negatives(settings, cluster)
    return Columns(settings, cluster)


def find_makers_of_build(settings: DatasetSettings, cluster: Cluster) -> list[LayerMaker]:
    makers = [find_maker(_for_build(layer, settings), cluster) for layer in settings.layers]
    names = [maker.name for maker in makers]
    if twice := [name for name in names if names.count(name) > 1]:
        raise PrimError(
            f"Two of `layers=` would be named {twice[0]}. Add one afterwards, with its own name."
        )
    return makers


def _for_build(layer: PartSetting, build: DatasetSettings) -> LayerSettings:
    shared = {name: getattr(build, name) for name in MediaSettings.model_fields}
    del shared["region_weights"]
    kind, argument = split_name(layer)
    keyword = {"images": "image_size", "features": "regions", "negatives": "filler"}.get(kind)
    if keyword and argument:
        shared[keyword] = argument
    if kind == "negatives":
        shared["seed"] = build.seed
    return LayerSettings(build.folder, kind if keyword else layer, **shared)


def make_layer(
    maker: LayerMaker, dataset: Dataset, revision: Revision, engine: Engine, source: Source
) -> None:
    """Write the layer into `revision`, which is a copy of `dataset`."""
    name = maker.name
    if "features" in maker.kinds and name in taken_keys(dataset):
        raise PrimError(f"Items already have a key {name!r}. Choose another `name=`.")
    if old := revision.manifest.layers.get(name):
        if old.kind not in maker.kinds:
            raise PrimError(
                f"The dataset already has a layer {name!r}, of {old.kind}. Remove it, or choose "
                "another `name=`."
            )
        say(f"Replacing the layer {name}.")
        remove_from(name, revision)

    job = LayerJob(dataset, revision.folder, maker.settings, engine, source)
    record, manifest = maker.make(job), revision.manifest
    for warning in record.warnings:
        warn(f"The layer {name}: {warning}")
    if record.kind == "features" and not record.same_rows:
        warn(
            f"The layer {name} has other rows than the dataset's regions or clips. It can be "
            "loaded, but cannot take the place of the stored features."
        )
    added = {"layers": manifest.layers | {name: record}, "files": manifest.files | job.written}
    revision.manifest = manifest.model_copy(update=added)


def remove_from(name: str, revision: Revision) -> None:
    layers = dict(revision.manifest.layers)
    revision.remove(layers.pop(name).files, layers=layers)
