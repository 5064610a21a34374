"""`primprep report`: one HTML page that holds all it shows, and runs no script."""

from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from primprep.audit import Audited, audit_dataset
from primprep.audit.findings import Audit
from primprep.report.colours import effect_colour, effect_tint
from primprep.report.examples import choose_episodes, choose_examples
from primprep.report.overview import TASK_TITLES, overview
from primprep.report.thumbnails import thumbnails
from primprep.settings import PageSettings
from primschema import Dataset, PrimError
from primschema._shared.console import warn
from primschema._shared.files import atomic_path
from primschema._shared.text import byte_size, counted, printable
from primschema.manifest import MANIFEST_NAME, REJECTS_NAME

# Spelt out in the manifest, and too long for a table.
_LONG_SETTINGS = {"heldout_pairs", "synonym_lists"}


class Written(NamedTuple):
    out: Path
    audit: Audit
    examples: int
    pictured: int


def write_report(settings: PageSettings) -> Written:
    dataset = Dataset(settings.dataset)
    out = _choose_out(dataset, settings.out)
    audited = audit_dataset(dataset, settings)
    examples = choose_examples(audited.contents, settings.examples)
    pictures = [
        thumbnails(example.item, file)
        if (file := audited.files.get(example.item["media_id"]))
        else []
        for example in examples
    ]
    page = _render(audited, examples=examples, pictures=pictures)
    with atomic_path(out) as partial:
        partial.write_text(page, encoding="utf-8")
    if not audited.audit.ok:
        warn("The dataset fails its audit. The page says why.")
    return Written(out, audited.audit, len(examples), sum(map(bool, pictures)))


def _choose_out(dataset: Dataset, given: Path | None) -> Path:
    out = given or Path(f"{dataset.root.rpartition('/')[2]}-report.html")
    if out.suffix not in (".html", ".htm") or out.is_dir():
        raise PrimError(f"--out {out} must name a file that ends in .html.")
    place = out.parent.resolve()
    for folder in (place, *place.parents):
        if (folder / MANIFEST_NAME).is_file() and (folder / REJECTS_NAME).is_file():
            raise PrimError(
                f"{out} lies inside the dataset {folder}, and a build refuses a folder that holds "
                "other files. Name another place with --out."
            )
    return out


def _render(audited: Audited, **shown: Any) -> str:
    contents, manifest = audited.contents, audited.contents.manifest
    environment = Environment(
        loader=PackageLoader("primprep.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_bounded,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "n": "{:,}".format,
        "counted": counted,
        "bytes": byte_size,
        "short": printable,
        "colour": effect_colour,
        "tint": effect_tint,
    }
    return environment.get_template("page.html").render(
        manifest=manifest,
        title=TASK_TITLES[manifest.task],
        medium=contents.medium,
        overview=overview(contents),
        audit=audited.audit,
        episodes=choose_episodes(contents),
        settings={k: v for k, v in manifest.settings.items() if k not in _LONG_SETTINGS},
        version=version("primprep"),
        **shown,
    )


def _bounded(value: object) -> object:
    """Escaping keeps a user's text from being markup. This keeps it short, and in its order."""
    return value if isinstance(value, Markup) else printable(str(value), 1000)
