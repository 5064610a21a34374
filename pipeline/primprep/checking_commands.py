"""The commands that look at a dataset, the machine or the cache. Each imports its own work."""

from dataclasses import asdict

from primprep.checking_settings import AuditSettings, CacheSettings, PageSettings
from primprep.display import byte_size, counted, print_json
from primschema._shared.commands import Command
from primschema._shared.settings import ReportSettings
from primschema.errors import DatasetError


def _audit(settings: AuditSettings) -> None:
    """Recheck a dataset for leakage from its stored data, and fail if there is any."""
    from primprep.audit import audit_dataset
    from primprep.audit.printing import printed_audit
    from primprep.terminal import terminal
    from primschema import Dataset

    audit = audit_dataset(Dataset(settings.dataset), settings).audit
    if settings.as_json:
        print_json(**audit.as_json())
    else:
        terminal().print(printed_audit(audit, examples=3))
    if not audit.ok:
        failed = "; ".join(finding.title.lower() for finding in audit.having("fail"))
        how = f"with --parser {settings.parser}" if settings.parser else "before you use it"
        raise DatasetError(f"{settings.dataset} fails its audit ({failed}). Build it again {how}.")


def _inspect(settings: AuditSettings) -> None:
    """Show a dataset at a glance: its splits, pairs, rejects, a few items and its audit."""
    from primprep.audit import audit_dataset
    from primprep.report.glance import glance, glance_json
    from primprep.terminal import terminal
    from primschema import Dataset

    audited = audit_dataset(Dataset(settings.dataset), settings)
    if settings.as_json:
        print_json(**glance_json(audited))
    else:
        console = terminal()
        for part in glance(audited):
            console.print(part)
            console.line()


def _report(settings: PageSettings) -> None:
    """Write one self-contained HTML page that shows a dataset and its audit."""
    from primprep.report.page import write_report
    from primschema._shared.console import warn

    out, audit, examples, pictured = write_report(settings)
    if not audit.ok:
        warn("The dataset fails its audit. The page says why.")
    size = out.stat().st_size
    if settings.as_json:
        print_json(out=str(out), bytes=size, examples=examples, pictured=pictured, ok=audit.ok)
    else:
        shown = f"{counted(examples, 'example')}, {pictured} with pictures"
        print(f"Wrote {out} ({byte_size(size)}; {shown})")


def _doctor(settings: ReportSettings) -> None:
    """Say which back ends, weights and devices are usable, and how to get the rest."""
    from primprep.doctor.examination import diagnose, versions
    from primprep.doctor.probes import PROBES
    from primprep.terminal import plain_table, terminal
    from primschema._shared.console import say

    say("Importing each back end's libraries. Nothing is downloaded.")
    found = diagnose()
    if settings.as_json:
        checks = {name: {"for": PROBES[name].purpose, **d._asdict()} for name, d in found.items()}
        print_json(**versions(), checks=checks)
        return
    print(", ".join(f"{name} {version}" for name, version in versions().items()), end="\n\n")
    rows = ([PROBES[name].purpose, name, d.status, d.detail] for name, d in found.items())
    terminal().print(plain_table(["For", "Name", "Status", "Detail"], rows))
    if any(diagnosis.status == "download" for diagnosis in found.values()):
        print("\nA build fetches what is marked `download` when it first needs it.")
    # Unwrapped, so that each can be copied.
    for name, diagnosis in found.items():
        if diagnosis.remedy:
            print(f"\nTo get {name}:\n  {diagnosis.remedy}")


def _cache(settings: CacheSettings) -> None:
    """List what the cache holds, or prune it."""
    from primprep.engine.cache import default_cache
    from primprep.engine.cache_upkeep import list_cache, prune_cache
    from primprep.terminal import plain_table, terminal

    root, stage = settings.cache or default_cache(), settings.stage
    if settings.prune:
        age, dry_run = settings.older_than, settings.dry_run
        uses = prune_cache(root, older_than_days=age, stage=stage, dry_run=dry_run)
        action = "would remove" if dry_run else "removed"
    else:
        uses, action = [use for use in list_cache(root) if stage in (None, use.stage)], "holds"
    size = sum(use.bytes for use in uses)
    if settings.as_json:
        recipes = [asdict(use) | {"last_used": use.last_used.isoformat()} for use in uses]
        print_json(cache=str(root), action=action, bytes=size, recipes=recipes)
        return
    if uses:
        rows = (
            [
                *(use.stage, use.recipe[:8], use.model or "", use.entries, byte_size(use.bytes)),
                f"{use.last_used.astimezone():%Y-%m-%d %H:%M}",
            ]
            for use in uses
        )
        header = ["Stage", "Recipe", "Model", "Entries", "Size", "Last used"]
        terminal().print(plain_table(header, rows))
    print(f"{root}: {action} {byte_size(size) if uses else 'nothing'}")


COMMANDS = [
    Command("audit", AuditSettings, _audit),
    Command("inspect", AuditSettings, _inspect),
    Command("report", PageSettings, _report),
    Command("doctor", ReportSettings, _doctor),
    Command("cache", CacheSettings, _cache),
]
