"""Write a table with a row for each pair in a corpus's captions. No image is opened."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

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
from primprep.stages.parse import nominal_pairs, parse_stage
from primprep.writing.composition_samples import item_columns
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
        rows = _rows(media, engine.run(parse_stage(parser), texts), ledger)

    count = 0
    schema = PAIRS.with_metadata({"parser": parser.record.model_dump_json()})
    with atomic_path(settings.out) as partial, pq.ParquetWriter(partial, schema) as writer:
        while group := list(islice(rows, _ROWS_IN_A_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, schema))
            count += len(group)
        ledger.enforce_budget(settings.drop_budget)

    rejects_file = settings.out.with_suffix(".rejects.parquet")
    rejects_file.unlink(missing_ok=True)
    if rejects := ledger.rejects():
        with atomic_path(rejects_file) as partial:
            pq.write_table(rejects, partial)
        warn(f"{len(rejects):,} bad records were dropped; {rejects_file} lists them.")
    return Extraction(len(texts), count, engine.reports)


def _rows(media: list[Media], parsed: Results[str], ledger: Ledger) -> Iterator[dict[str, Any]]:
    spans = ["char_starts", "char_ends"]
    parses = (
        parse
        for table in parsed.tables(captions(media), *spans, "pairs")
        for parse in zip(table.select(spans).to_pylist(), nominal_pairs(table), strict=True)
    )
    for record in media:
        for text, (words, pairs) in zip(record.texts, parses, strict=False):
            if drop_if_over_limit(record, text, pairs, ledger):
                continue
            for pair in pairs:
                columns = item_columns(record.id, text.id, text.text, words, pair)
                yield columns | {"split": record.split}
