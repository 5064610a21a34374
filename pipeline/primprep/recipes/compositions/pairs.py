"""Write a table with a row for each pair in a corpus's captions. No image is opened."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from primprep.engine.gc_tuning import rare_collections
from primprep.engine.ledger import Ledger
from primprep.engine.results import Results
from primprep.engine.runner import StageReport
from primprep.language import find_parser
from primprep.recipes.base.engine import new_engine
from primprep.settings import PairsSettings
from primprep.sources import read_corpus
from primprep.sources.corpus import Media, ReadOptions, captions
from primprep.splits.pair_limit import drop_if_over_limit
from primprep.stages.parse import parse_stage
from primprep.writing.pair_items import PARSE_COLUMNS, pair_items
from primschema._shared.console import warn
from primschema._shared.files import atomic_path, refuse_url
from primschema.errors import PrimError
from primschema.tables import PAIRS

_ROWS_IN_A_GROUP = 50_000


class Extraction(NamedTuple):
    captions: int
    pairs: int
    stages: list[StageReport]


@rare_collections()
def extract_pairs(settings: PairsSettings) -> Extraction:
    refuse_url(settings.out, "`out=`")
    if settings.out.suffix != ".parquet":
        raise PrimError(f"`out=` {settings.out} must end in .parquet.")
    parser = find_parser(settings.parser)
    ledger = Ledger()
    options = ReadOptions(year=settings.year, boxes="skip", columns=settings.columns)
    media = read_corpus(settings.source, ledger, options).media
    ledger.enforce_budget(settings.drop_budget)
    texts = captions(media)

    engine = new_engine(settings, uses_gpu=parser.uses_gpu)
    with engine.cluster:
        tables = _tables(media, engine.run(parse_stage(parser), texts), ledger)

    count = 0
    schema = PAIRS.with_metadata({"parser": parser.record.model_dump_json()})
    with atomic_path(settings.out) as partial, pq.ParquetWriter(partial, schema) as writer:
        for group in _row_groups(tables):
            writer.write_table(group)
            count += len(group)
        ledger.enforce_budget(settings.drop_budget)

    rejects_file = settings.out.with_suffix(".rejects.parquet")
    rejects_file.unlink(missing_ok=True)
    if rejects := ledger.rejects():
        with atomic_path(rejects_file) as partial:
            pq.write_table(rejects, partial)
        warn(f"{len(rejects):,} bad records were dropped; {rejects_file} lists them.")
    return Extraction(len(texts), count, engine.reports)


def _tables(media: list[Media], parsed: Results[str], ledger: Ledger) -> Iterator[pa.Table]:
    texts = ((record, text) for record in media for text in record.texts)
    for parses in parsed.tables(captions(media), *PARSE_COLUMNS):
        batch = list(islice(texts, len(parses)))
        items, rows = pair_items([(each.id, text.id, text.text) for each, text in batch], parses)
        splits = pa.array([record.split for record, _ in batch], pa.string())
        counts = np.bincount(rows, minlength=len(batch)).tolist()
        kept = [
            not drop_if_over_limit(record.id, text.id, count, ledger)
            for (record, text), count in zip(batch, counts, strict=True)
        ]
        items = items.append_column("split", splits.take(rows)).select(PAIRS.names)
        yield items.filter(np.array(kept)[rows])


def _row_groups(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    waiting = PAIRS.empty_table()
    for table in tables:
        waiting = pa.concat_tables([waiting, table])
        while len(waiting) >= _ROWS_IN_A_GROUP:
            yield waiting[:_ROWS_IN_A_GROUP].combine_chunks()
            waiting = waiting[_ROWS_IN_A_GROUP:]
    if len(waiting):
        yield waiting.combine_chunks()
