"""Show an audit in a terminal or as JSON, with settings spelt as flags."""

from dataclasses import replace
from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from primprep.audit.findings import Audit, Status
from primschema._shared.spelling import as_flags
from primschema._shared.text import printable

_STYLES: dict[Status, str] = {
    "fail": "bold red",
    "warn": "yellow",
    "unchecked": "magenta",
    "note": "cyan",
    "pass": "green",
}


def audit_json(audit: Audit) -> dict[str, Any]:
    findings = [replace(finding, message=as_flags(finding.message)) for finding in audit.findings]
    return Audit(findings).as_json()


def printed_audit(audit: Audit, examples: int) -> Group:
    """Every finding with up to this many of its examples, and then the verdict."""
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for finding in audit.findings:
        body = Text.assemble(
            (f"{finding.title}. ", "bold"), printable(as_flags(finding.message), 1000)
        )
        for example in finding.examples[:examples]:
            body.append(f"\n- {printable(example, 300)}", "dim")
        if 0 < examples < len(finding.examples):
            body.append("\n- ... (--json lists more)", "dim")
        table.add_row(Text(finding.status, _STYLES[finding.status]), body)
    verdict = Text(f"\n{audit.verdict} ({audit.tally})", "bold" if audit.ok else "bold red")
    return Group(table, verdict)
