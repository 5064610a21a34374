"""Stanza's own concerns: long captions, multi-word tokens, and finding or fetching models."""

import hashlib
import json
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from unittest.mock import Mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from stanza import Document
from stanza.resources import common

from primprep.language import find_parser
from primprep.language.plain_text import PlainText
from primprep.language.stanza import cut, tokens_of
from primprep.language.stanza import models as stanza_models
from primschema import PrimError

PROCESSORS = ("tokenize", "mwt", "pos", "lemma", "depparse")


@given(st.lists(st.sampled_from(["a", "end.", "w" * 90, "x" * 499, "y" * 500, "z" * 1100])))
def test_pieces_are_short_and_lose_nothing(words):
    text = " ".join(words)
    pieces = list(cut(text))
    for offset, piece in pieces:
        assert 0 < len(piece) <= 500
        assert text[offset : offset + len(piece)] == piece == piece.strip()
    assert "".join(piece for _, piece in pieces).replace(" ", "") == "".join(words)


def test_pieces_end_with_a_sentence_where_they_can():
    assert {piece[-4:] for _, piece in cut(("a dog runs far. " * 99).strip())} == {"far."}


@pytest.mark.parametrize(
    ("expansion", "texts"), [("ca n't", ["CA", "N'T"]), ("can not", ["CAN'T", "CAN'T"])]
)
def test_multi_word_tokens(expansion, texts):
    caption = "I\n CAN'T"
    plain = PlainText.of(caption)
    words = [
        {"id": 1, "text": "i", "start_char": 0, "end_char": 1},
        {"id": 2, "text": "can't", "start_char": 2, "end_char": 7, "misc": "MWT=Yes"},
    ]
    doc = Document([words], text=plain.text)
    doc.set_mwt_expansions([expansion])
    doc.set(["head", "deprel"], [(2, "nsubj"), (0, "root"), (2, "advmod")])
    tokens = list(tokens_of(doc.sentences[0], plain, offset=0, first_index=10))
    assert [caption[token.start : token.end] for token in tokens] == ["I", *texts]
    assert [token.text for token in tokens] == ["I", *texts]
    assert [token.head for token in tokens] == [11, -1, 11]


def write_models(folder, **index):
    """Stanza's folder layout, with a few bytes in place of each model."""
    english = {"packages": {"default": dict.fromkeys(PROCESSORS, "toy")}}
    for name in (*PROCESSORS, "pretrain"):
        (folder / "en" / name).mkdir(parents=True)
        (folder / "en" / name / "toy.pt").write_text(name)
        english[name] = {"toy": {"md5": hashlib.md5(name.encode()).hexdigest()}}
    english["pos"]["toy"]["dependencies"] = [{"model": "pretrain", "package": "toy"}]
    (folder / "resources.json").write_text(json.dumps({"en": english, **index}))
    return folder


@pytest.mark.parametrize("model", ["mwt", "depparse", "pretrain"])
def test_every_model_is_digested_and_required(tmp_path, model):
    spec = f"stanza:{write_models(tmp_path)}"
    record = find_parser(spec).record
    (tmp_path / "en" / model / "toy.pt").write_text("retrained")
    assert find_parser(spec).record != record
    (tmp_path / "en" / model / "toy.pt").unlink()
    with pytest.raises(PrimError, match=f"{model}.toy.pt is missing"):
        find_parser(spec)


def test_damaged_models(tmp_path):
    with pytest.raises(PrimError, match="Cannot load the Stanza models"):
        find_parser(f"stanza:{write_models(tmp_path)}").load("cpu")
    (tmp_path / "resources.json").write_text("{}")
    with pytest.raises(PrimError, match="does not list a default English pipeline"):
        find_parser(f"stanza:{tmp_path}")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"), "GPU memory"),
        (RuntimeError("CUDA out of memory. Tried to allocate 2 GiB ... You may"), "GPU memory"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), "GPU memory"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "memory"),
        (MemoryError(), "memory"),
    ],
)
def test_lack_of_memory_is_explained_in_loading_and_parsing(tmp_path, monkeypatch, error, message):
    backend = find_parser(f"stanza:{write_models(tmp_path)}")
    pipeline = Mock(bulk_process=Mock(side_effect=error))
    monkeypatch.setattr("stanza.Pipeline", Mock(side_effect=[error, pipeline]))
    with pytest.raises(PrimError, match=f"^Stanza ran out of {message}.*fewer `workers=`"):
        backend.load("cuda")
    parser = backend.load("cuda")
    with pytest.raises(PrimError, match=f"^Stanza ran out of {message}"):
        parser.parse(["a red bus"])


@pytest.mark.skipif(torch.__version__ < "2.16", reason="older releases read the old format")
def test_models_in_the_format_that_torch_refuses(tmp_path):
    for file in write_models(tmp_path).rglob("*.pt"):
        torch.save({}, file, _use_new_zipfile_serialization=False)
    with pytest.raises(PrimError, match=r"old file format.* Install PyTorch 2\.14"):
        find_parser(f"stanza:{tmp_path}").load("cpu")


@pytest.fixture
def fetch_from(tmp_path, monkeypatch):
    """Point Stanza's downloader at a local port, and give it an empty folder."""
    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path / "fetched"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return lambda port: monkeypatch.setattr(
        common, "DEFAULT_RESOURCES_URL", f"http://127.0.0.1:{port}"
    )


def test_models_are_fetched_once(tmp_path, fetch_from):
    site = tmp_path / "site"
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        write_models(site, url=f"http://127.0.0.1:{server.server_port}/{{lang}}/{{filename}}")
        expected = find_parser(f"stanza:{site}").record
        (site / "resources.json").rename(
            site / f"resources_{common.DEFAULT_RESOURCES_VERSION}.json"
        )
        fetch_from(server.server_port)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            assert find_parser("stanza").record == expected
        finally:
            server.shutdown()
    assert find_parser("stanza").record == expected


def test_a_silent_server_does_not_hang_the_build(fetch_from, monkeypatch):
    monkeypatch.setattr(stanza_models, "_TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        fetch_from(silent.getsockname()[1])
        with pytest.raises(PrimError, match=r"Cannot fetch.*Timeout.*stanza:DIR.*choose builtin"):
            find_parser("stanza")
