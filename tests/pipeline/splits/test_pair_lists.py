from dataclasses import replace

import pytest

from primprep.engine.cluster import Cluster
from primprep.engine.runner import Engine
from primprep.language import find_parser
from primprep.language.rules import find_pairs
from primprep.splits.pair_lists import BarePair, PairLists, is_nominal
from primprep.stages.parse import parse_stage

TEXTS = ["A red bus.", "Nothing here.", "She eats, and a red bus waits.", "A red bus.", "It flies."]


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    stage = replace(parse_stage(find_parser("builtin")), run_inline=True, partition_size=1)
    return Engine(Cluster(), tmp_path_factory.mktemp("cache")).run(stage, TEXTS)


@pytest.mark.parametrize("wanted", [is_nominal, lambda pair: True, lambda pair: False])
def test_each_text_gets_the_pairs_that_its_tokens_give(parsed, wanted, monkeypatch):
    monkeypatch.setattr("primprep.engine.results._ROWS_IN_A_BATCH", 2)
    texts = TEXTS[::-1]
    every = [
        [BarePair(*pair[:3], pair.nominal) for pair in find_pairs(tokens)]
        for tokens in find_parser("builtin").load("cpu").parse(texts)
    ]
    assert {pair.nominal for pairs in every for pair in pairs} == {True, False}
    expected = [list(filter(wanted, pairs)) for pairs in every]
    assert list(PairLists(parsed, texts).where(wanted)) == expected


def test_a_corpus_may_have_no_pair_or_no_text(parsed):
    assert list(PairLists(parsed, ["Nothing here."]).where(is_nominal)) == [[]]
    assert list(PairLists(parsed, []).where(is_nominal)) == []
