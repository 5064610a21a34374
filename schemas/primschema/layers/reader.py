"""Read a layer. As with the shards, every byte served is checked."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from primschema._shared.suggestions import suggestion
from primschema._shared.text import printable
from primschema.errors import DatasetError
from primschema.hashing import checksum
from primschema.layers.members import decode_members
from primschema.storage import Span
from primschema.tables import IDENTITY_FIELDS, LAYER_SAMPLES, Item

if TYPE_CHECKING:
    from primschema.reader import Dataset

_REMEDY = "Add the layer again."
_KEYS = {"columns": ("item_id",), "negatives": ("media_id", "text_id")}
_IDENTITY = frozenset(field.name for field in IDENTITY_FIELDS)


class Layer:
    """One layer of a dataset. Get it from `Dataset.layer`.

    Attributes:
        name: Its name, which is also that of its folder in layers/.
        record: Its entry in the manifest.
    """

    def __init__(self, dataset: "Dataset", name: str) -> None:
        layers = dataset.manifest.layers
        if name not in layers:
            raise DatasetError(
                f"{dataset.root} has no layer {name!r}.{suggestion(name, layers)} "
                + (f"It has {', '.join(layers)}." if layers else "Add one with `primprep add`.")
            )
        self.dataset, self.name, self.record = dataset, name, layers[name]
        if self.record.shards_digest != dataset.manifest.shards_digest:
            raise DatasetError(
                f"The layer {name!r} of {dataset.root} was made for another dataset. {_REMEDY}"
            )

    def __repr__(self) -> str:
        return f"<Layer {self.name!r} ({self.record.kind}) of {printable(self.dataset.root)}>"

    @property
    def has_tars(self) -> bool:
        """Whether it has a sample for each image or video. If not, it is only a table."""
        return self.record.kind not in _KEYS

    @property
    def key_columns(self) -> tuple[str, ...]:
        """The columns of an item that find its row in `table`."""
        return _KEYS.get(self.record.kind, ("sample_key",))

    @property
    def data_columns(self) -> list[str]:
        """The columns that it adds to an item, if it has no tars."""
        parts = [part for parts in self.record.splits.values() for part in parts]
        names = self.dataset.table(parts[0].index).column_names if parts else []
        return [name for name in names if name not in _IDENTITY]

    def keys(self, rows: pa.Table) -> pa.Array:
        """A string for each item, or each row of `table`, by which the two are matched."""
        columns = [rows[name] for name in self.key_columns]
        return pc.binary_join_element_wise(*columns, "\0").combine_chunks()

    def table(self, split: str) -> pa.Table:
        """A split's index: a row for each sample, item or text, in stored order."""
        if split not in self.record.splits:
            raise DatasetError(f"{self.dataset.root} has no split {split!r}.")
        if tables := [self.dataset.table(shard.index) for shard in self.record.splits[split]]:
            return pa.concat_tables(tables)
        if self.has_tars:
            return LAYER_SAMPLES.empty_table()
        other = next(shards[0] for shards in self.record.splits.values() if shards)
        return self.dataset.table(other.index).slice(0, 0)

    def rows_for(self, split: str, items: pa.Table) -> pa.Table:
        """The row of `table(split)` that belongs to each of these items."""
        table = self.table(split)
        positions = pc.index_in(self.keys(items), self.keys(table))
        if positions.null_count:
            raise DatasetError(f"The layer {self.name!r} lacks some of these items of {split}.")
        return table.take(positions)

    def read(self, split: str, item: Item) -> dict[str, Any]:
        """What the layer holds for one item. To read many, use `rows_for` and `read_rows`."""
        keys = pa.table({key: [item[key]] for key in self.key_columns})
        return self.read_rows(self.rows_for(split, keys).to_pylist())[0]

    def read_rows(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """The data of these rows: pictures as RGB images, arrays as NumPy arrays."""
        if not self.has_tars:
            return [{key: row[key] for key in row if key not in _IDENTITY} for row in rows]
        return list(map(decode_members, self.members_of(rows)))

    def members_of(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, bytes]]:
        """The stored bytes of each row's members, by name."""
        for row in rows:
            if row["missing"]:
                raise DatasetError(
                    f"The layer {self.name!r} lacks {row['media_id']}: {row['missing']}"
                )
        spans = [[self._span(row, member) for member in row["members"]] for row in rows]
        distinct = list(dict.fromkeys(span for each in spans for span in each))
        try:
            read = dict(zip(distinct, self.dataset.storage.read_spans(distinct), strict=True))
        except FileNotFoundError as error:
            raise DatasetError(f"{error.filename} is missing. {_REMEDY}") from None
        return [
            {
                member["name"]: _checked(read[span].tobytes(), span, member, row)
                for member, span in zip(row["members"], its_spans, strict=True)
            }
            for row, its_spans in zip(rows, spans, strict=True)
        ]

    def _span(self, row: Mapping[str, Any], member: Mapping[str, Any]) -> Span:
        file = self.dataset.manifest.files.get(row["tar"])
        offset, size = member["offset"], member["size"]
        if file is None or not 0 <= offset <= offset + size <= file.size:
            raise DatasetError(f"The layer {self.name!r} points outside its files. {_REMEDY}")
        return Span(self.dataset.path(row["tar"]), offset, size)


def _checked(data: bytes, span: Span, member: Mapping[str, Any], row: Mapping[str, Any]) -> bytes:
    if checksum(data) != member["xxh3"]:
        fault = "is cut short" if len(data) < span.size else "is altered"
        raise DatasetError(
            f"{span.path} {fault} at {row['sample_key']}.{member['name']}. {_REMEDY}"
        )
    return data
