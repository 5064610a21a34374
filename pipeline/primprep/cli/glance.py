"""`primprep inspect`: a dataset at a glance, in a terminal."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from primprep.audit import Inspection
from primprep.cli.findings import audit_json, printed_audit
from primprep.cli.terminal import plain_table
from primprep.report.overview import Overview, overview
from primprep.report.task_report import TaskReport
from primschema._shared.text import byte_size, counted, printable
from primschema.display.colours import effect_tint
from primschema.display.drawing import Drawing, Masked, draw_item
from primschema.tasks import TaskFormat

_EXAMPLES = 3
_PAIRS_SHOWN = 24
_REJECTS_SHOWN = 5
_BARS = "▁▂▃▄▅▆▇█"


def glance_json(inspection: Inspection) -> dict[str, Any]:
    contents = inspection.contents
    report = TaskReport.of(contents.dataset)
    described = {
        "name",
        "task",
        "corpus",
        "credit",
        "feature_dim",
        "counts",
        "episodes",
        "warnings",
    }
    return {
        **contents.manifest.model_dump(mode="json", include=described),
        "models": {role: model.name for role, model in contents.manifest.models.items()},
        **asdict(overview(contents, report.pairs(contents))),
        "examples": report.choose_items(contents, _EXAMPLES),
        "audit": audit_json(inspection.audit),
    }


def glance(inspection: Inspection) -> Iterator[RenderableType]:
    contents, manifest = inspection.contents, inspection.contents.manifest
    dataset, report = contents.dataset, TaskReport.of(contents.dataset)
    figures = overview(contents, report.pairs(contents))
    facts = [
        manifest.corpus,
        byte_size(figures.bytes),
        f"features of width {manifest.feature_dim:,}" if manifest.feature_dim else "no features",
        *(f"{role} {model.name}" for role, model in manifest.models.items()),
    ]
    if "scorer" in manifest.settings and "scorer" not in manifest.models:
        facts.append(f"scorer {manifest.settings['scorer']}")
    if episodes := manifest.episodes:
        facts.append(f"{counted(episodes.count, 'episode')} of {episodes.shots} shots")
    title = (printable(manifest.name), "bold"), f": {printable(dataset.task.title)}\n"
    yield Text.assemble(*title, (printable("; ".join(facts)), "dim"))

    labels = list(next(iter(figures.splits.values())).novelty) if figures.splits else []
    yield plain_table(
        ["Split", f"{contents.medium.title()}s", "Items", *map(str.title, labels)],
        ([name, s.media, s.items, *s.novelty.values()] for name, s in figures.splits.items()),
    )
    yield plain_table(
        ["Records", "Read", "Kept", "Excluded", "Dropped", "Repaired"],
        (
            [kind, t.read, t.kept, t.excluded, t.dropped, t.repaired]
            for kind, t in manifest.counts.items()
            if t.read
        ),
    )
    if figures.layers:
        yield _layers(figures, contents.medium)
    if figures.pairs:
        yield _pairs(figures)
    if figures.rejects:
        groups = figures.rejects[:_REJECTS_SHOWN]
        rows = ([f"{g.kind} {g.action}", g.count, g.reason] for g in groups)
        more = len(figures.rejects) - len(groups)
        yield plain_table(["Rejects", "Records", "Reason"], rows, _more(more, "reason"))
    for item in report.choose_items(contents, _EXAMPLES):
        yield _example(draw_item(dataset, item), dataset.task)
    for warning in manifest.warnings:
        yield Text(f"The build warned: {printable(warning)}", "yellow")
    for name, layer in figures.layers.items():
        for warning in layer.warnings:
            yield Text(printable(f"The layer {name}: {warning}"), "yellow")
    yield printed_audit(inspection.audit, examples=0)


def _layers(figures: Overview, medium: str) -> Table:
    return plain_table(
        ["Layer", "Holds", "Made by", "Size", f"{medium.title()}s missing"],
        (
            [name, layer.holds, layer.made_by, byte_size(layer.bytes), layer.missing]
            for name, layer in figures.layers.items()
        ),
    )


def _pairs(figures: Overview) -> Table:
    pairs = list(figures.pairs.items())[:_PAIRS_SHOWN]
    header = ["Held-out pair", "Test items", "Test images", "Images in the source's train"]
    with_paper = any(row.paper for _, row in pairs)
    rows = (
        [
            pair,
            row.stored.test_items,
            row.stored.test_images,
            row.source.get("train", [""])[0],
            *([row.paper.get("train", [""])[0]] if with_paper else []),
        ]
        for pair, row in pairs
    )
    more = _more(len(figures.pairs) - len(pairs), "pair")
    return plain_table([*header, *(["The paper's"] if with_paper else [])], rows, more)


def _more(count: int, noun: str) -> str:
    return f"and {counted(count, f'more {noun}')}, in --json" if count else ""


def _example(drawing: Drawing, task: TaskFormat) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", width=11, no_wrap=True)
    grid.add_column(overflow="fold")
    about = f" ({drawing.summary})" if drawing.summary else ""
    grid.add_row("item", Text(printable(f"{drawing.item['media_id']}{about}"), "bold"))
    if not drawing.samples:
        grid.add_row("text", _sentence(drawing, Masked()))
        for text in drawing.false_texts:
            grid.add_row("false", Text(printable(text, 300)))
        return grid
    unit = " clips" if task.medium == "video" else " regions"
    for name, masked in {"effects": Masked(), **drawing.samples}.items():
        grid.add_row(name, _sentence(drawing, masked))
        if masked.visual or name == "effects":
            grid.add_row("", Text.assemble(_bars(drawing, masked), (unit, "dim")))
    return grid


def _sentence(drawing: Drawing, masked: Masked) -> Text:
    line = Text()
    for position, word in enumerate(drawing.words):
        if position in masked.words:
            line.append("[MASK]", "reverse")
        elif word.effect:
            line.append(printable(word.text, 40), f"black on {effect_tint(word.effect)}")
        else:
            line.append(printable(word.text, 40), "bold underline" if word.role else "")
        line.append(" " if word.spaced else "")
    return line


def _bars(drawing: Drawing, masked: Masked) -> str:
    """A bar for each region or clip, as high as its effect, or a dot if it is masked."""
    regions = sorted(drawing.regions, key=lambda region: region.rows[0])
    return "".join(
        "·" if masked.visual.issuperset(region.rows) else _BARS[round((region.effect or 0) * 7)]
        for region in regions
    )
