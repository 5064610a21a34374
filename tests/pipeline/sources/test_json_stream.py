"""A streamed file means what `json.loads` takes it to mean, wherever its chunks end."""

import gzip
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpora import pack
from primprep.sources.files import AnnotationFiles, unpacking
from primprep.sources.files.json_stream import JsonStream
from primschema import PrimError

LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=8,
)


def streamed(data, chunk):
    stream = JsonStream((data[at : at + chunk] for at in range(0, len(data), chunk)), "a.json")
    document = {
        key: list(stream.elements()) if stream.peek() == "[" else stream.value()
        for key in stream.members()
    }
    stream.require_end()
    return document


@given(
    st.dictionaries(st.text(max_size=3), VALUES),
    st.sampled_from([None, 1]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(4, 9),
)
def test_any_document_in_any_chunks(document, indent, encoding, chunk):
    data = json.dumps(document, indent=indent, ensure_ascii=False).encode(encoding)
    assert json.dumps(streamed(data, chunk)) == json.dumps(document)


@pytest.mark.parametrize("chunk", range(4, 12))
def test_a_number_is_not_cut_at_the_end_of_a_chunk(chunk):
    assert streamed(b'{"a":[1234.5e-3,1e10],"b":-0.25}', chunk) == {"a": [1.2345, 1e10], "b": -0.25}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"a": [1,\n2,\n3 4]}', "line 3, character 16"),
        (b'{"a": [1,\n{"b": tru}]}', "line 2"),
        (b'{"a": [1, 2,]}', "Expecting value"),
        (b'{"a": [1, 2', "Expecting ']'"),
        (b'{"a": 1, 2: 3}', "Expecting a key"),
        (b'{"a": 1}{"b": 2}', "Extra data"),
        (b'{"a": 1, "a": 2}', "'a' is given twice"),
        (b'{"a": [{"b": 1, "b": 2}]}', "'b' is given twice"),
        (b'{"a": "caf\xe9"}', "not valid UTF-8"),
        pytest.param(b'{"a": ' + b"[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_a_fault_is_named(data, message):
    with pytest.raises(PrimError, match=message):
        streamed(data, 4)


@pytest.mark.parametrize("packing", ["none", "gzip", "zip"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, packing):
    monkeypatch.setattr(unpacking, "_CHUNK_BYTES", 10_000)
    data = json.dumps({"rows": [{"text": "a" * 2000}] * 2000, "info": 7}).encode()
    if packing == "gzip":
        (tmp_path / "a.json.gz").write_bytes(gzip.compress(data))
    else:
        (tmp_path / "a.json").write_bytes(data)
    if packing == "zip":
        pack(tmp_path / "annotations.zip", tmp_path, [tmp_path / "a.json"])
    rest = {}
    tracemalloc.start()
    try:
        with AnnotationFiles(tmp_path) as files:
            count = sum(1 for _ in files.stream_rows("a.json", "rows", rest))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (count, rest) == (2000, {"info": 7})
    assert peak < len(data) / 4
