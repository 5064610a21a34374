"""Check that each layer belongs to its dataset. Their files' digests are checked with the rest."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from primschema.errors import DatasetError
from primschema.layers.reader import Layer
from primschema.manifest import LAYERS_FOLDER

if TYPE_CHECKING:
    from primschema.reader import Dataset

_ROWS_AT_ONCE = 1000


def check_layers(dataset: "Dataset") -> Iterator[str]:
    manifest, names_in = dataset.manifest, dataset.storage.names_in
    for name in names_in(dataset.path(LAYERS_FOLDER)):
        if name not in manifest.layers and not name.startswith("."):
            yield f"{LAYERS_FOLDER}/{name} is not in the manifest, so it is not of this dataset"
    for name in manifest.layers:
        try:
            yield from _check_keys(dataset.layer(name))
        except DatasetError as error:
            yield str(error)


def _check_keys(layer: Layer) -> Iterator[str]:
    dataset = layer.dataset
    columns = ["sample_key", "media_id"] if layer.has_tars else ["item_id"]
    for split, record in dataset.manifest.splits.items():
        parts = layer.record.splits.get(split, [])
        if len(parts) != len(record.shards):
            yield f"The layer {layer.name} does not have a part for each shard of {split}"
            continue
        for shard, part in zip(record.shards, parts, strict=True):
            if layer.record.kind == "negatives":
                yield from _check_negatives(dataset, shard.index, part.index)
                continue
            expected = dict.fromkeys(_rows(dataset, shard.index, columns))
            if _rows(dataset, part.index, columns) != list(expected):
                yield f"{part.index} lists other samples or items than {shard.index}"


def _check_negatives(dataset: "Dataset", shard: str, part: str) -> Iterator[str]:
    columns = ["media_id", "text_id", "text"]
    if not set(_rows(dataset, shard, columns)) <= set(_rows(dataset, part, columns)):
        yield f"{part} lacks some texts of {shard}"
    for batch in dataset.table(part).to_batches(_ROWS_AT_ONCE):
        for row in batch.to_pylist():
            if any(_restored(each, row["text"]) != row["text"] for each in row["negatives"]):
                yield f"{part} has a negative of {row['text_id']} that its changes do not explain"
                return


def _restored(negative: Mapping[str, Any], true: str) -> str:
    text: str = negative["text"]
    for change in reversed(negative["changes"]):
        original = true[change["true_start"] : change["true_end"]]
        text = text[: change["start"]] + original + text[change["end"] :]
    return text


def _rows(dataset: "Dataset", index: str, columns: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*dataset.table(index, columns).to_pydict().values(), strict=True))
