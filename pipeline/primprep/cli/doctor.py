"""`primprep doctor`: which back ends this machine can run."""

from typing import TYPE_CHECKING

from primprep import api
from primschema._shared.cli import Command, print_json, print_text
from primschema._shared.console import say
from primschema._shared.keywords import keywords_of
from primschema._shared.settings import Settings
from primschema._shared.spelling import as_flags

if TYPE_CHECKING:
    from primprep.doctor.probes import Diagnosis


@keywords_of(Settings)
def _doctor(settings: Settings) -> "dict[str, Diagnosis]":
    """Say which back ends, weights and devices are usable, and how to get the rest."""
    say("Importing each back end's libraries. Nothing is downloaded.")
    return api.diagnose()


def _show(found: "dict[str, Diagnosis]", settings: Settings) -> None:
    from primprep.cli.terminal import plain_table, terminal
    from primprep.doctor.examination import versions
    from primprep.doctor.probes import PROBES

    print(", ".join(f"{name} {version}" for name, version in versions().items()), end="\n\n")
    rows = ([as_flags(PROBES[name].purpose), name, d.status, d.detail] for name, d in found.items())
    terminal().print(plain_table(["For", "Name", "Status", "Detail"], rows))
    if any(diagnosis.status == "download" for diagnosis in found.values()):
        print("\nA build fetches what is marked `download` when it first needs it.")
    # Outside the table, which would wrap a command and make it hard to copy.
    for name, diagnosis in found.items():
        if diagnosis.remedy:
            print_text(f"\nTo get {name}:\n  {as_flags(diagnosis.remedy)}")


def _as_json(found: "dict[str, Diagnosis]", settings: Settings) -> None:
    from primprep.doctor.examination import versions
    from primprep.doctor.probes import PROBES

    checks = {
        name: {"for": as_flags(PROBES[name].purpose), **d._asdict(), "remedy": as_flags(d.remedy)}
        for name, d in found.items()
    }
    print_json(**versions(), checks=checks)


DOCTOR = Command("doctor", _doctor, _show, _as_json, examples=["primprep doctor"], panel="Set up")
