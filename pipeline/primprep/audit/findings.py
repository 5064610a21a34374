"""The result of an audit."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any, Literal

from primschema._shared.text import printable

Status = Literal["fail", "warn", "unchecked", "note", "pass"]

_EXAMPLES_KEPT = 20


@dataclass(frozen=True)
class Finding:
    """The outcome of one check.

    Attributes:
        check: The check's name, which does not change between releases.
        title: Its name for people.
        status: Only "fail" makes an audit fail.
        message: What was found.
        examples: Up to 20 of the records concerned.
        figures: The numbers behind the message.
    """

    check: str
    title: str
    status: Status
    message: str
    examples: list[str] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Check:
    """The name and title that a check gives its finding."""

    name: str
    title: str

    def finding(
        self, status: Status, message: str, examples: Iterable[str] = (), **figures: Any
    ) -> Finding:
        kept = list(islice(examples, _EXAMPLES_KEPT))
        return Finding(self.name, self.title, status, message, kept, figures)


@dataclass(frozen=True, repr=False)
class Audit:
    """The findings of all the checks. It is `ok` if none failed."""

    findings: list[Finding]

    def __repr__(self) -> str:
        lines = [
            f"  {finding.status}: {finding.title}. {printable(finding.message, 300)}"
            for finding in self.findings
            if finding.status in ("fail", "warn", "unchecked")
        ]
        return "\n".join([f"{self.verdict} ({self.tally})", *lines])

    def with_status(self, status: Status) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == status]

    @property
    def ok(self) -> bool:
        return not self.with_status("fail")

    @property
    def tally(self) -> str:
        names: dict[Status, str] = {"fail": "failed", "warn": "warned", "unchecked": "not checked"}
        counts = {name: len(self.with_status(status)) for status, name in names.items()}
        listed = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
        return listed or "every check passed"

    @property
    def verdict(self) -> str:
        if not self.ok:
            return "The audit failed"
        has_twins = any(finding.check == "twins" for finding in self.with_status("warn"))
        return "Passed, but with duplicates across splits" if has_twins else "No leak found"

    def as_json(self) -> dict[str, Any]:
        return {"ok": self.ok, "checks": {each.check: asdict(each) for each in self.findings}}
