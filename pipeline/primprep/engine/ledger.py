"""The account of every record read: each is kept, excluded on purpose, or dropped as bad data."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple, get_args

import pyarrow as pa

from primschema.errors import PrimError
from primschema.manifest import RecordKind, Tally
from primschema.tables import REJECTS

KINDS: tuple[RecordKind, ...] = get_args(RecordKind)
MISSING = "missing media"
_DROPS_ALWAYS_ALLOWED = 5
_EXAMPLES = 5
_CHARACTERS_KEPT = 2_500


class Reject(NamedTuple):
    record_id: str
    kind: RecordKind
    action: str
    reason: str


class Ledger:
    """Counts what becomes of a source's media, texts and boxes, and lists the bad ones."""

    def __init__(self) -> None:
        self._read: Counter[RecordKind] = Counter()
        self._excluded: defaultdict[RecordKind, Counter[str]] = defaultdict(Counter)
        self._rejects: list[Reject] = []
        self._gone: Counter[RecordKind] = Counter()
        self._faults: defaultdict[RecordKind, list[Reject]] = defaultdict(list)

    def restart_budget(self) -> None:
        """Count faults afresh, as a share of the records that are still in the build.

        Call it after a filter. Otherwise the records that it removed would dilute later faults.
        """
        dropped = Counter(reject.kind for reject in self._rejects if reject.action == "dropped")
        self._gone = dropped + Counter({kind: self._excluded[kind].total() for kind in KINDS})
        self._faults.clear()

    def read(self, kind: RecordKind, count: int = 1) -> None:
        self._read[kind] += count

    def absorb(self, other: "Ledger") -> None:
        """Add the account that another process kept of its part of the source."""
        self._read += other._read
        self._rejects += other._rejects
        for kind, reasons in other._excluded.items():
            self._excluded[kind] += reasons
        for kind, faults in other._faults.items():
            self._faults[kind] += faults

    def exclude(self, kind: RecordKind, reason: str, count: int = 1) -> None:
        if count:
            self._excluded[kind][reason] += count

    def drop(self, kind: RecordKind, record_id: str, reason: str, *, fault: bool = True) -> None:
        """Record a bad record.

        Pass `fault=False` for a good record that is lost with a bad one, such as the caption of a
        corrupt image. It does not count against the drop budget.
        """
        reject = Reject(_printable(record_id), kind, "dropped", _printable(reason))
        self._rejects.append(reject)
        if fault:
            self._faults[kind].append(reject)

    def repair(self, kind: RecordKind, record_id: str, reason: str) -> None:
        self._rejects.append(Reject(_printable(record_id), kind, "repaired", _printable(reason)))

    def enforce_budget(self, share: float) -> None:
        """Fail if more than `share` of one kind of record is bad. Missing media do not count."""
        for kind, faults in self._faults.items():
            examined = self._read[kind] - self._gone[kind] - self._excluded[kind][MISSING]
            allowed = max(_DROPS_ALWAYS_ALLOWED, int(share * examined))
            if len(faults) > allowed:
                examples = "".join(f"\n  {r.record_id}: {r.reason}" for r in faults[:_EXAMPLES])
                raise PrimError(
                    f"{len(faults):,} of {examined:,} {kind} records are bad, over the "
                    f"{allowed:,} allowed. Fix them, or raise `drop_budget=` (now {share}). "
                    f"The first are:{examples}"
                )

    def summary(self, kind: RecordKind) -> str:
        parts = [f"{self._read[kind]:,} {kind} read"]
        parts += [f"{count:,} excluded: {why}" for why, count in self._excluded[kind].items()]
        if faults := self._faults.get(kind):
            parts.append(f"{len(faults):,} bad, such as {faults[0].record_id}: {faults[0].reason}")
        return "; ".join(parts)

    def rejects(self) -> pa.Table:
        return pa.Table.from_pylist([reject._asdict() for reject in sorted(self._rejects)], REJECTS)

    def close(self, kept: Mapping[RecordKind, int]) -> dict[RecordKind, Tally]:
        """Check that read = kept + excluded + dropped, where `kept` counts what was written."""
        actions = Counter((reject.kind, reject.action) for reject in self._rejects)
        tallies = {
            kind: Tally(
                read=self._read[kind],
                kept=kept[kind],
                excluded=self._excluded[kind].total(),
                dropped=actions[kind, "dropped"],
                repaired=actions[kind, "repaired"],
                excluded_by_reason=dict(sorted(self._excluded[kind].items())),
            )
            for kind in KINDS
        }
        for kind, tally in tallies.items():
            if tally.read != tally.kept + tally.excluded + tally.dropped:
                raise RuntimeError(f"The build lost count of its {kind} records: {tally}")
        return tallies


def _printable(text: str) -> str:
    """Cut a huge text, and escape lone surrogates, which Parquet cannot hold."""
    return text[:_CHARACTERS_KEPT].encode(errors="backslashreplace").decode()
