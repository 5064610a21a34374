"""The commands that look at a dataset. rich is slow to import, so they import it when they run."""

from typing import TYPE_CHECKING

from primprep import api
from primprep.settings import AuditSettings, PageSettings, VerifySettings
from primschema._shared.cli import Command, print_json, print_text
from primschema._shared.text import byte_size, counted
from primschema.errors import DatasetError

if TYPE_CHECKING:
    from primprep.audit import Inspection
    from primprep.audit.findings import Audit
    from primprep.report.page import Report
    from primschema.verification import Verification

_PANEL = "Check a dataset"
_PROBLEMS_SHOWN = 20


def _show_verification(found: "Verification", settings: VerifySettings) -> None:
    _fail_if_damaged(found)
    print_text(found)


def _verification_as_json(found: "Verification", settings: VerifySettings) -> None:
    print_json(ok=found.ok, files=len(found.dataset.manifest.files), problems=found.problems)
    _fail_if_damaged(found)


def _fail_if_damaged(found: "Verification") -> None:
    if found.ok:
        return
    listed = "".join(f"\n  {problem}" for problem in found.problems[:_PROBLEMS_SHOWN])
    more = "\n  ... (--json lists them all)" if len(found.problems) > _PROBLEMS_SHOWN else ""
    raise DatasetError(f"{found.dataset.root} is damaged. Copy or build it again.{listed}{more}")


def _show_audit(audit: "Audit", settings: AuditSettings) -> None:
    from primprep.cli.findings import printed_audit
    from primprep.cli.terminal import terminal

    terminal().print(printed_audit(audit, examples=3))
    _fail_if_leaking(audit, settings)


def _audit_as_json(audit: "Audit", settings: AuditSettings) -> None:
    from primprep.cli.findings import audit_json

    print_json(audit_json(audit))
    _fail_if_leaking(audit, settings)


def _fail_if_leaking(audit: "Audit", settings: AuditSettings) -> None:
    if audit.ok:
        return
    failed = "; ".join(finding.title.lower() for finding in audit.with_status("fail"))
    how = f"with `parser='{settings.parser}'`" if settings.parser else "before you use it"
    raise DatasetError(f"{settings.dataset} fails its audit ({failed}). Build it again {how}.")


def _show_glance(inspection: "Inspection", settings: AuditSettings) -> None:
    from primprep.cli.glance import glance
    from primprep.cli.terminal import terminal

    console = terminal()
    for part in glance(inspection):
        console.print(part)
        console.line()


def _glance_as_json(inspection: "Inspection", settings: AuditSettings) -> None:
    from primprep.cli.glance import glance_json

    print_json(glance_json(inspection))


def _show_report(page: "Report", settings: PageSettings) -> None:
    shown = f"{counted(page.examples, 'example')}, {page.pictured} with pictures"
    print_text(f"Wrote {page.out} ({byte_size(page.out.stat().st_size)}; {shown})")


def _report_as_json(page: "Report", settings: PageSettings) -> None:
    out, audit, examples, pictured = page
    size = out.stat().st_size
    print_json(out=str(out), bytes=size, examples=examples, pictured=pictured, ok=audit.ok)


COMMANDS = [
    Command(
        "verify",
        api.verify_dataset,
        _show_verification,
        _verification_as_json,
        arguments=["dataset"],
        examples=["primprep verify shards/compcoco"],
        panel=_PANEL,
    ),
    Command(
        "audit",
        api.audit_dataset,
        _show_audit,
        _audit_as_json,
        arguments=["dataset"],
        examples=["primprep audit shards/compcoco --parser spacy"],
        panel=_PANEL,
    ),
    Command(
        "inspect",
        api.inspect_dataset,
        _show_glance,
        _glance_as_json,
        arguments=["dataset"],
        examples=["primprep inspect shards/vqa"],
        panel=_PANEL,
    ),
    Command(
        "report",
        api.write_report,
        _show_report,
        _report_as_json,
        arguments=["dataset"],
        examples=["primprep report shards/vqa --source /data/CLEVR_v1.0 --out report.html"],
        panel=_PANEL,
    ),
]
