"""The commands that add a layer to a dataset, and remove one."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from primprep import api
from primprep.settings import LayerSettings, RemoveLayerSettings
from primschema._shared.cli import Command, print_json, print_text
from primschema._shared.text import byte_size

if TYPE_CHECKING:
    from primprep.recipes.base.built import BuiltDataset
    from primschema import Dataset

_PANEL = "Build a dataset"


def _size(dataset: "Dataset", layer: str) -> int:
    manifest = dataset.manifest
    return sum(manifest.files[name].size for name in manifest.layers[layer].files)


def _layers(dataset: "Dataset") -> dict[str, dict[str, object]]:
    return {
        name: layer.model_dump(include={"kind", "missing", "warnings"})
        | {"bytes": _size(dataset, name)}
        for name, layer in dataset.manifest.layers.items()
    }


def show_layers(dataset: "Dataset") -> None:
    from primschema.display.layers import summarise_layers

    for name, layer in dataset.manifest.layers.items():
        size = byte_size(_size(dataset, name))
        if layer.kind == "negatives":
            print_text(f"  layer {name}: {summarise_layers(dataset.manifest)[name].holds}; {size}")
            continue
        width = f" of width {layer.feature_dim:,}" if layer.feature_dim else ""
        missing = f", {layer.missing:,} missing" if layer.missing else ""
        print_text(f"  layer {name}: {layer.kind}{width}, {size}{missing}")


def _show(dataset: "Dataset", settings: LayerSettings | RemoveLayerSettings) -> None:
    print_text(f"{settings.dataset} now has" + ("" if dataset.layers else " no layers"))
    show_layers(dataset)


def _added_as_json(dataset: "BuiltDataset", settings: LayerSettings) -> None:
    print_json(out=dataset.root, layers=_layers(dataset), stages=list(map(asdict, dataset.stages)))


def _removed_as_json(dataset: "Dataset", settings: RemoveLayerSettings) -> None:
    print_json(out=dataset.root, layers=_layers(dataset))


COMMANDS = [
    Command(
        "add",
        api.add_layer,
        _show,
        _added_as_json,
        arguments=["kind", "dataset"],
        examples=[
            "primprep add images shards/compcoco --source /data/coco --image-size 256",
            "primprep add features shards/compcoco --source /data/coco --regions clip --name clip",
            "primprep add negatives shards/compcoco --source /data/coco",
            "primprep add my_stages:Sentiment shards/compcoco",
        ],
        panel=_PANEL,
    ),
    Command(
        "remove",
        api.remove_layer,
        _show,
        _removed_as_json,
        arguments=["name", "dataset"],
        examples=["primprep remove images shards/compcoco"],
        panel=_PANEL,
    ),
]
