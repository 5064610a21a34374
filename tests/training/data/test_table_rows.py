"""TableRows gives exactly what Arrow's own conversion gives."""

import pickle

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from primtrain.data.table_rows import TableRows

WORDS = st.sampled_from(["", "kite", "café"])
FLOATS = st.floats(width=32)
COLUMNS = {
    "id": (pa.string(), st.text(max_size=3)),
    "kind": (pa.string(), WORDS),
    "offset": (pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    "absent": (pa.int32(), st.none() | st.integers(0, 9)),
    "flag": (pa.bool_(), st.booleans()),
    "words": (pa.list_(pa.string()), st.lists(WORDS, max_size=4)),
    "gaps": (pa.list_(pa.string()), st.none() | st.lists(st.none() | WORDS, max_size=2)),
    "effects": (pa.list_(pa.float32()), st.lists(FLOATS, max_size=3)),
    "moments": (pa.list_(pa.list_(pa.float64())), st.lists(st.lists(FLOATS, max_size=2))),
    "masks": (pa.list_(pa.struct([("u", pa.float32())])), st.lists(st.builds(dict, u=FLOATS))),
}
SCHEMA = pa.schema([(name, kind) for name, (kind, _) in COLUMNS.items()])
RECORDS = st.fixed_dictionaries({name: values for name, (_, values) in COLUMNS.items()})


@settings(max_examples=50)
@given(
    st.lists(RECORDS, min_size=1, max_size=4),
    st.lists(st.integers(0, 29), min_size=5) | st.lists(st.integers(0, 29), max_size=4),
    st.sampled_from(["whole", "sliced", "chunked"]),
)
def test_rows_are_those_of_arrow(records, rows, layout):
    table = pa.Table.from_pylist(40 * records, SCHEMA)
    if layout == "sliced":
        table = table.slice(7, 30)
    elif layout == "chunked":
        table = pa.concat_tables([table.slice(9), table.slice(0, 9)])
    expected = table.take(pa.array(rows, pa.int64())).to_pylist()
    for each in (TableRows(table), pickle.loads(pickle.dumps(TableRows(table)))):
        assert repr(each.take(rows)) == repr(expected)  # Also tells 1 from 1.0, and matches NaN.


def test_a_vocabulary_may_have_more_words_than_a_byte_can_number():
    words = [[str(number % 300)] for number in range(3000)]
    taken = TableRows(pa.table({"words": words})).take(range(3000))
    assert [row["words"] for row in taken] == words
