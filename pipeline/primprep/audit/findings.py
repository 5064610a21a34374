"""What an audit says."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any, Literal

Status = Literal["fail", "warn", "unchecked", "note", "pass"]

_EXAMPLES_KEPT = 20


@dataclass(frozen=True)
class Finding:
    check: str
    """Its key in the JSON, which stays."""
    title: str
    status: Status
    message: str
    examples: list[str] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Check:
    name: str
    title: str

    def found(
        self, status: Status, message: str, examples: Iterable[str] = (), **figures: Any
    ) -> Finding:
        kept = list(islice(examples, _EXAMPLES_KEPT))
        return Finding(self.name, self.title, status, message, kept, figures)


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]

    def having(self, status: Status) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == status]

    @property
    def ok(self) -> bool:
        return not self.having("fail")

    @property
    def tally(self) -> str:
        names: dict[Status, str] = {"fail": "failed", "warn": "warned", "unchecked": "not checked"}
        counts = {name: len(self.having(status)) for status, name in names.items()}
        listed = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
        return listed or "every check passed"

    @property
    def verdict(self) -> str:
        return "No leak found" if self.ok else "The audit failed"

    def as_json(self) -> dict[str, Any]:
        return {"ok": self.ok, "checks": {each.check: asdict(each) for each in self.findings}}
