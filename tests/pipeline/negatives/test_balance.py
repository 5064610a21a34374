from collections import Counter
from random import Random

import pyarrow as pa
import pytest

from primprep.negatives.balance import mark_evaluation
from primschema.negatives import BlindBaselines
from primschema.negatives.reader import flattened
from primschema.tables import NEGATIVES

WORDS = [f"w{number}" for number in range(30)]


@pytest.fixture(scope="module")
def texts():
    """Negatives that are mostly longer than their true texts, and have rarer words."""
    random = Random(0)

    def text(longest, skew):
        weights = [1 / rank**skew for rank in range(1, len(WORDS) + 1)]
        return " ".join(random.choices(WORDS, weights, k=random.randint(3, longest)))

    def negatives(novelty):
        common = {"changes": [], "evaluation": False, "novelty": novelty}
        kinds = ["add_object", "swap_object"] * random.choice([0, 4])
        return [common | {"text": text(8, 0.7), "kind": kind} for kind in kinds]

    novelties = random.choices(["seen", "novel", None], k=900)
    rows = [
        {"media_id": str(row), "text_id": "0", "text": text(6, 1), "negatives": negatives(novelty)}
        for row, novelty in enumerate(novelties)
    ]
    return pa.Table.from_pylist(rows, NEGATIVES), BlindBaselines(text(6, 1) for _ in range(500))


def accuracies(baselines, rows):
    credits = baselines.credits([(row["text"], row["negative"]) for row in rows])
    return [each.mean() for each in credits.values()]


@pytest.mark.parametrize("size", [21, 1000])
def test_every_kind_and_novelty_is_at_chance_by_itself(texts, size):
    table, baselines = texts
    assert min(accuracies(baselines, flattened(table).to_pylist())) > 0.55
    marked = mark_evaluation(table, baselines, size, per_kind=2, seed=0)
    assert marked.schema == table.schema and marked["text"] == table["text"]

    rows = flattened(marked).to_pylist()
    assert set(Counter((row["media_id"], row["kind"]) for row in rows).values()) == {2}
    chosen = [row for row in rows if row["evaluation"]]
    assert len({(row["media_id"], row["kind"]) for row in chosen}) == len(chosen)
    strata = Counter((row["kind"], row["novelty"]) for row in chosen)
    assert len(strata) == 6 and all(20 <= count <= size for count in strata.values())
    for stratum in strata:
        own = [row for row in chosen if (row["kind"], row["novelty"]) == stratum]
        assert accuracies(baselines, own) == [0.5] * 3


def test_nothing_is_chosen_where_a_baseline_solves_every_negative(texts):
    longer = {"text": "w1 w2 w3", "kind": "add_object", "changes": [], "evaluation": False}
    rows = [{"media_id": str(n), "text": "w1 w2", "negatives": [longer]} for n in range(10)]
    for count in (10, 0):
        marked = mark_evaluation(pa.Table.from_pylist(rows[:count], NEGATIVES), texts[1], 400, 2, 0)
        assert flattened(marked)["evaluation"].to_pylist() == [False] * count
