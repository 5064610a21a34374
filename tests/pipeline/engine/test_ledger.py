import pytest

from primprep.engine.ledger import MISSING, Ledger
from primschema import PrimError


def ledger_with(read, bad, missing=0):
    ledger = Ledger()
    ledger.read("text", read)
    ledger.exclude("text", MISSING, missing)
    for number in range(bad):
        ledger.drop("text", f"t{number}", "empty")
    return ledger


@pytest.mark.parametrize(
    ("read", "missing", "allowed"), [(10, 0, 5), (2000, 0, 20), (100_000, 99_000, 10)]
)
def test_the_budget_is_a_share_of_what_was_examined(read, missing, allowed):
    ledger_with(read, allowed, missing).enforce_budget(0.01)
    with pytest.raises(PrimError, match=r"(?s)`drop_budget=`.*t0: empty"):
        ledger_with(read, allowed + 1, missing).enforce_budget(0.01)


def test_an_account_that_does_not_balance_cannot_be_closed():
    ledger = ledger_with(10, bad=1, missing=2)
    tally = ledger.close({"media": 0, "text": 7, "box": 0})["text"]
    assert (tally.read, tally.kept, tally.excluded, tally.dropped) == (10, 7, 2, 1)
    with pytest.raises(RuntimeError, match="lost count"):
        ledger.close({"media": 0, "text": 6, "box": 0})
