"""`primprep inspect`: a dataset at a glance, in a terminal."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from primprep.audit import Audited
from primprep.cli.findings import printed_audit
from primprep.cli.terminal import plain_table
from primprep.report.colours import effect_tint
from primprep.report.examples import Example, Variant, choose_examples
from primprep.report.overview import TASK_TITLES, Overview, overview
from primschema._shared.text import byte_size, counted, printable

_EXAMPLES = 3
_PAIRS_SHOWN = 24
_REJECTS_SHOWN = 5
_BARS = "▁▂▃▄▅▆▇█"


def glance_json(audited: Audited) -> dict[str, Any]:
    contents = audited.contents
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
        **asdict(overview(contents)),
        "examples": [example.item for example in choose_examples(contents, _EXAMPLES)],
        "audit": audited.audit.as_json(),
    }


def glance(audited: Audited) -> Iterator[RenderableType]:
    contents, manifest = audited.contents, audited.contents.manifest
    figures = overview(contents)
    facts = [
        manifest.corpus,
        byte_size(figures.bytes),
        f"features of width {manifest.feature_dim:,}" if manifest.feature_dim else "no features",
        *(f"{role} {model.name}" for role, model in manifest.models.items()),
    ]
    if manifest.task != "compositions" and "scorer" not in manifest.models:
        facts.append(f"scorer {manifest.settings.get('scorer')}")
    if episodes := manifest.episodes:
        facts.append(f"{counted(episodes.count, 'episode')} of {episodes.shots} shots")
    title = (printable(manifest.name), "bold"), f": {TASK_TITLES[manifest.task]}\n"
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
    if figures.pairs:
        yield _pairs(figures)
    if figures.rejects:
        groups = figures.rejects[:_REJECTS_SHOWN]
        rows = ([f"{g.kind} {g.action}", g.count, g.reason] for g in groups)
        more = len(figures.rejects) - len(groups)
        yield plain_table(["Rejects", "Records", "Reason"], rows, _more(more, "reason"))
    for example in choose_examples(contents, _EXAMPLES):
        yield _example(example)
    yield from (Text(f"The build warned: {printable(w)}", "yellow") for w in manifest.warnings)
    yield printed_audit(audited.audit, examples=0)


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


def _example(example: Example) -> Table:
    item, grid = example.item, Table.grid(padding=(0, 2))
    grid.add_column(style="dim", width=11, no_wrap=True)
    grid.add_column(overflow="fold")
    if "novelty" in item:
        about = f"{item['modifier']} {item['noun']}, {item['novelty']}"
    elif "answers" in item:
        about = "answer: " + ", ".join(dict.fromkeys(item["answers"]))
    else:
        about = f"{item['start']:.1f} to {item['end']:.1f} s of {item['duration']:.1f}"
    grid.add_row("item", Text(printable(f"{item['media_id']} ({about})"), "bold"))
    variants = {"effects": Variant(), **example.variants} if example.u is not None else {}
    for name, variant in (variants or {"caption": Variant()}).items():
        grid.add_row(name, _sentence(example, variant))
        if variants and (variant.visual or name == "effects"):
            grid.add_row("", _bars(example, variant))
    return grid


def _sentence(example: Example, variant: Variant) -> Text:
    line = Text()
    for position, word in enumerate(example.words):
        if position in variant.words:
            line.append("[MASK]", "reverse")
        elif word.effect:
            line.append(printable(word.text, 40), f"black on {effect_tint(word.effect)}")
        else:
            line.append(printable(word.text, 40), "bold underline" if word.role else "")
        line.append(" " if word.spaced else "")
    return line


def _bars(example: Example, variant: Variant) -> Text:
    """Height says it where there is no colour. A masked region or clip is a dot."""
    regions = sorted(example.regions, key=lambda region: region.rows[0])
    bars = (
        "·" if variant.visual.issuperset(r.rows) else _BARS[round((r.effect or 0) * 7)]
        for r in regions
    )
    return Text.assemble(*bars, (" clips" if "duration" in example.item else " regions", "dim"))
