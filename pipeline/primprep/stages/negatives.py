"""Count how the training texts use words, and then write negatives for every text."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from primprep.engine.backend import Backend
from primprep.engine.gc_tuning import rare_collections
from primprep.engine.results import Address, read_batches
from primprep.engine.stage import Stage
from primprep.language import builtin
from primprep.negatives import contrasts
from primprep.negatives.sentence import Sentence
from primprep.negatives.slots import Filler
from primprep.negatives.usage import USES, Usage, uses_in
from primprep.negatives.writer import NegativeWriter, Request, Restrictions
from primschema.hashing import digest, file_sha256
from primschema.manifest import ModelRecord
from primschema.tables import NEGATIVE

_USES = pa.schema([(field.name, pa.list_(field.type)) for field in USES])
_MEDIA_AT_ONCE = 2000


def rules_record() -> ModelRecord:
    """The lists of words, and the parser that the rules read a text with."""
    parser = builtin.find("").record
    options: Any = {"parser": digest(parser.model_dump(exclude={"options"}))}
    return ModelRecord(name="rules", weights_sha256=file_sha256(contrasts.FILE), options=options)


def usage_stage(with_compositions: bool) -> Stage[Sequence[str]]:
    """A row is the texts of one image or video."""
    record = _with_options(rules_record(), compositions=with_compositions)
    compute = partial(_find_uses, with_compositions=with_compositions)
    return Stage("word-usage", 1, compute, digest, 500, Backend(record, _load_reader))


def _load_reader(device: str) -> tuple[builtin.BuiltinParser, contrasts.Contrasts]:
    return builtin.BuiltinParser(), contrasts.Contrasts({})


@rare_collections()
def _find_uses(
    rows: list[Sequence[str]],
    reader: tuple[builtin.BuiltinParser, contrasts.Contrasts],
    with_compositions: bool,
) -> pa.Table:
    parser, words = reader
    found = []
    for texts in rows:
        sentences = [
            Sentence(*each, words) for each in zip(texts, parser.parse(texts), strict=True)
        ]
        uses = list(uses_in(sentences, with_compositions))
        found.append({"context": [use[0] for use in uses], "word": [use[1] for use in uses]})
    return pa.Table.from_pylist(found, _USES)


def count_uses(addresses: Iterable[Address]) -> bytes:
    """The counts as a Parquet file, which is small enough to send with each partition."""
    counts = [USES.append(pa.field("count", pa.int64())).empty_table()]
    for batch in read_batches(addresses, *USES.names):
        for start in range(0, len(batch), _MEDIA_AT_ONCE):
            part = batch.slice(start, _MEDIA_AT_ONCE)
            uses = pa.table({name: part[name].combine_chunks().flatten() for name in USES.names})
            counts.append(_grouped(uses, ([], "count_all")))
        counts = [_grouped(pa.concat_tables(counts), ("count", "sum"))]
    file = pa.BufferOutputStream()
    table = counts[0].sort_by([(name, "ascending") for name in USES.names])
    pq.write_table(table, file, compression="zstd")
    return bytes(file.getvalue())


def _grouped(table: pa.Table, aggregate: tuple[Any, str]) -> pa.Table:
    grouped = table.group_by(USES.names).aggregate([aggregate])
    return grouped.rename_columns([*USES.names, "count"])


def negatives_stage(
    counts: bytes, restrictions: Restrictions, filler: Backend[Filler] | None
) -> Stage[Request]:
    record = _with_options(
        rules_record(),
        usage=hashlib.sha256(counts).hexdigest(),
        restrictions=digest(asdict(restrictions)),
        filler=filler and filler.record.model_dump(),
    )
    load = partial(_load_writer, counts, restrictions, filler.load if filler else None)
    backend = Backend(record, load, uses_gpu=bool(filler), shares_gpu=True)
    return Stage("negatives", 1, _write, digest, 50 if filler else 400, backend)


def _load_writer(
    counts: bytes,
    restrictions: Restrictions,
    load_filler: Callable[[str], Filler] | None,
    device: str,
) -> NegativeWriter:
    usage = Usage(pq.read_table(pa.BufferReader(counts), use_threads=False))
    return NegativeWriter(usage, restrictions, load_filler(device) if load_filler else None)


@rare_collections()
def _write(requests: list[Request], writer: NegativeWriter) -> pa.Table:
    negatives = pa.array(map(writer.write, requests), pa.list_(pa.list_(NEGATIVE)))
    return pa.table({"negatives": negatives})


def _with_options(record: ModelRecord, **options: Any) -> ModelRecord:
    return record.model_copy(update={"options": record.options | options})
