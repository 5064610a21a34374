"""An audit in a terminal."""

from rich.console import Group
from rich.table import Table
from rich.text import Text

from primprep.audit.findings import Audit, Status
from primschema._shared.text import printable

_STYLES: dict[Status, str] = {
    "fail": "bold red",
    "warn": "yellow",
    "unchecked": "magenta",
    "note": "cyan",
    "pass": "green",
}


def printed_audit(audit: Audit, examples: int) -> Group:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for finding in audit.findings:
        body = Text.assemble((f"{finding.title}. ", "bold"), printable(finding.message, 1000))
        for example in finding.examples[:examples]:
            body.append(f"\n- {printable(example, 300)}", "dim")
        if 0 < examples < len(finding.examples):
            body.append("\n- ... (--json lists more)", "dim")
        table.add_row(Text(finding.status, _STYLES[finding.status]), body)
    verdict = Text(f"\n{audit.verdict} ({audit.tally})", "bold" if audit.ok else "bold red")
    return Group(table, verdict)
