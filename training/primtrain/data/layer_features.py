"""A view of a dataset in which a layer's features take the place of the stored ones."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from primschema import Dataset, DatasetError
from primschema.storage.members import BOXES, Member
from primtrain.data.layers import warn_of_lacking

_COLUMNS = {"features_offset": "offset", "features_size": "size", "features_xxh3": "xxh3"}


class LayerFeatures(Dataset):
    """Its `features_*` columns and its `feature_dim` are the layer's.

    So a run's fingerprints and its model follow the layer, with no other change.
    """

    def __init__(self, dataset: Dataset, name: str) -> None:
        record = dataset.layer(name).record
        if record.kind != "features":
            raise DatasetError(
                f"`features=` needs a layer of features, but {name!r} holds {record.kind}."
            )
        if not record.same_rows:
            raise DatasetError(
                f"The layer {name!r} of {dataset.root} has its own regions or clips, so the "
                "dataset's boxes and masks do not fit it, and it cannot be used as `features=`."
            )
        vars(self).update(vars(dataset))
        self.manifest = dataset.manifest.model_copy(update={"feature_dim": record.feature_dim})
        self.name = name
        self.lacks_media = record.missing > 0
        pairs = [
            pair
            for split, own in dataset.manifest.splits.items()
            for pair in zip(own.shards, record.splits[split], strict=True)
        ]
        self._indexes = {shard.index: part.index for shard, part in pairs}
        self.feature_tars = {shard.tar: str(part.tar) for shard, part in pairs}

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        """In a shard's index, the location of the features is null if the layer lacks them."""
        table = super().table(name, columns)
        replaced = [column for column in table.column_names if column in _COLUMNS]
        if name not in self._indexes or not replaced:
            return table
        samples = super().table(self._indexes[name])
        members = samples["members"].combine_chunks()
        is_features = pc.equal(members.flatten().field("name"), f"{self.name}.npy")
        keys = samples["sample_key"].take(pc.list_parent_indices(members).filter(is_features))
        own_keys = super().table(name, ["sample_key"])["sample_key"]
        found = members.flatten().filter(is_features).take(pc.index_in(own_keys, keys))
        for column in replaced:
            values = pc.struct_field(found, _COLUMNS[column])
            table = table.set_column(table.column_names.index(column), column, values)
        return table

    def items(self, split: str, columns: Sequence[str] | None = None) -> pa.Table:
        """A split's items, without those that the layer lacks."""
        items = super().items(split, columns)
        if not self.lacks_media:
            return items
        kept = items.filter(super().items(split, ["features_offset"])[0].is_valid())
        warn_of_lacking(self, [self.name], len(items) - len(kept), len(items))
        return kept

    def episodes(self) -> pa.Table:
        episodes = super().episodes()
        if self.lacks_media:
            items = super().items("train", ["item_id", "features_offset"])
            lacking = items["item_id"].filter(items["features_offset"].is_null())
            lists = (column for column in episodes.columns if pa.types.is_list(column.type))
            if any(pc.is_in(pc.list_flatten(ids), lacking).to_numpy().any() for ids in lists):
                raise DatasetError(
                    f"The episodes of {self.root} use images that the layer {self.name!r} lacks. "
                    "Add the layer again with all of them, or use `method='pretrain'`."
                )
        return episodes

    def _tar_of(self, shard: str, member: Member) -> str:
        return shard if member is BOXES else self.feature_tars[shard]


def with_features(dataset: Dataset, layer: str | None) -> Dataset:
    return LayerFeatures(dataset, layer) if layer else dataset
