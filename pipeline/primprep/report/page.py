"""The report: one self-contained HTML page, with no scripts."""

from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from primprep.audit import audit_dataset
from primprep.audit.findings import Audit
from primprep.report.negatives import negatives_section
from primprep.report.overview import overview
from primprep.report.pictures import SourcePictures
from primprep.report.task_report import TaskReport
from primprep.settings import PageSettings
from primschema import Dataset, PrimError
from primschema._shared.console import warn
from primschema._shared.files import atomic_path
from primschema._shared.spelling import as_flags
from primschema._shared.text import counted, printable
from primschema._shared.version import VERSION
from primschema.display.drawing import draw_item
from primschema.display.html import templates
from primschema.display.stored_pictures import stored_thumbnails
from primschema.manifest import MANIFEST_NAME, REJECTS_NAME
from primschema.tables import Item

# These are too long for the page's table of settings.
_LONG_SETTINGS = {"heldout_pairs", "val_pairs", "synonym_lists"}


class Report(NamedTuple):
    """A report that has been written.

    Attributes:
        out: The HTML file.
        audit: The audit that it shows.
        examples: How many items it shows.
        pictured: How many of those have their image or video.
    """

    out: Path
    audit: Audit
    examples: int
    pictured: int

    def __repr__(self) -> str:
        shown = f"{counted(self.examples, 'example')}, {self.pictured} with pictures"
        return printable(f"<Report {self.out}: {shown}. {self.audit.verdict} ({self.audit.tally})>")


def write_report(settings: PageSettings) -> Report:
    dataset = Dataset(settings.dataset)
    out = _choose_out(dataset, settings.out)
    inspection = audit_dataset(dataset, settings)
    contents, report = inspection.contents, TaskReport.of(dataset)
    items = report.choose_items(contents, settings.examples)
    pictures = SourcePictures(inspection.files, dataset.task.medium)
    stretched = bool(dataset.manifest.settings.get("stretched_images"))

    def thumbnails_of(item: Item) -> list[Markup]:
        return pictures.thumbnails(item, stretched) or stored_thumbnails(dataset, item)

    thumbnails = list(map(thumbnails_of, items))

    template = templates("primprep.report").get_template(report.page)
    page = template.render(
        manifest=dataset.manifest,
        task=dataset.task,
        overview=overview(contents, report.pairs(contents)),
        audit=inspection.audit,
        examples=[draw_item(dataset, item) for item in items],
        thumbnails=thumbnails,
        negatives=negatives_section(dataset, inspection.audit, settings.examples, thumbnails_of),
        settings={k: v for k, v in dataset.manifest.settings.items() if k not in _LONG_SETTINGS},
        version=VERSION,
        as_flags=as_flags,
        **report.page_values(contents),
    )
    with atomic_path(out) as partial:
        partial.write_text(page, encoding="utf-8")
    if not inspection.audit.ok:
        warn("The dataset fails its audit. The page says why.")
    return Report(out, inspection.audit, len(items), sum(map(bool, thumbnails)))


def _choose_out(dataset: Dataset, given: Path | None) -> Path:
    out = given or Path(f"{dataset.root.rpartition('/')[2]}-report.html")
    if out.suffix not in (".html", ".htm") or out.is_dir():
        raise PrimError(f"`out=` must name a file that ends in .html, not {out}.")
    place = out.parent.resolve()
    for folder in (place, *place.parents):
        if (folder / MANIFEST_NAME).is_file() and (folder / REJECTS_NAME).is_file():
            raise PrimError(
                f"{out} lies inside the dataset {folder}, and a build refuses a folder that holds "
                "other files. Name another place with `out=`."
            )
    return out
