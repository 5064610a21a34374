"""A dataset's README.md, with the header that Hugging Face `datasets` reads."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from primschema._shared.text import markdown_text, printable
from primschema.manifest import Manifest, ModelRecord, media_table_name
from primschema.negatives.totals import NegativeTotals

_MEDIA_TABLES = "`media/<split>.parquet` has their file names and all their texts. "
# Such as a setting that a warning names.
_CODE_SPAN = re.compile(r"(`[\w ='.:/-]+`)")
_YAML_WORDS = {"true", "false", "yes", "no", "on", "off", "y", "n", "null"}


def dataset_card(manifest: Manifest) -> str:
    data_files = "".join(
        f"  - split: {_yaml(name)}\n    path: {_yaml(f'{name}/items-*.parquet')}\n"
        for name, split in manifest.splits.items()
        if split.shards
    )
    caveats = [caveat for model in manifest.models.values() for caveat in model.caveats]
    layers = manifest.layers.items()
    caveats += [f"The layer {name}: {text}" for name, layer in layers for text in layer.warnings]
    has_media_tables = any(media_table_name(split) in manifest.files for split in manifest.splits)
    sections = [
        f"---\npretty_name: {_yaml(manifest.name)}\n"
        f"configs:\n- config_name: default\n  data_files:\n{data_files}---",
        f"# {_text(manifest.name)}",
        f"Built by primprep, in format {manifest.format_version}. Source: {_text(manifest.credit)}",
        "`<split>/items-*.parquet` has a row for each item. `<split>/shard-*.tar` is WebDataset, "
        f"with a sample for each image or video. {_MEDIA_TABLES if has_media_tables else ''}"
        "`rejects.parquet` lists what was dropped or "
        "repaired, and `manifest.json` gives the settings and every file's digest.",
        "## Splits",
        _table(
            ["Split", "Media", "Items", "Of those"],
            (
                [name, f"{split.media:,}", f"{split.items:,}", _counts(split.novelty.items())]
                for name, split in manifest.splits.items()
            ),
        ),
        "## Records",
        _table(
            ["Kind", "Read", "Kept", "Excluded", "Dropped", "Repaired"],
            (
                [
                    kind,
                    f"{tally.read:,}",
                    f"{tally.kept:,}",
                    _counts(tally.excluded_by_reason.items()),
                    f"{tally.dropped:,}",
                    f"{tally.repaired:,}",
                ]
                for kind, tally in manifest.counts.items()
            ),
        ),
        "## Models",
        "Words, tags, pairs and effects are model-labelled.",
        _table(
            ["Role", "Model", "Precision", "SHA-256 of its weights"],
            (
                [role, model.name, *_precision_and_digest(model)]
                for role, model in manifest.models.items()
            ),
        ),
    ]
    if episodes := manifest.episodes:
        summary = f"`episodes/` has {episodes.count:,} episodes of {episodes.shots} shots."
        sections += ["## Episodes", summary]
    if layers:
        sections += [
            "## Layers",
            "`layers/<name>/<split>/` is cut and keyed as the split's own shards are.",
            _table(
                ["Name", "Kind", "Made by"],
                (
                    [name, layer.kind, ", ".join(m.name for m in layer.models.values()) or "-"]
                    for name, layer in layers
                ),
            ),
        ]
    for name, layer in layers:
        if layer.kind == "negatives":
            sections += _negatives(name, layer.statistics)
    if notes := [*caveats, *manifest.warnings]:
        sections += ["## Caveats", "\n".join(f"- {_text(note)}" for note in notes)]
    return "\n\n".join(sections) + "\n"


def _negatives(name: str, statistics: Mapping[str, Any]) -> list[str]:
    rows = (
        [split, *(f"{total:,}" for total in NegativeTotals.of([counts]))]
        for split, counts in statistics.items()
    )
    return [
        f"The layer {_text(name)} has a row for each text. Its negatives are made to be false, and "
        "are model-labelled. Score a model only on those whose `evaluation` is true.",
        _table(["Split", "Texts", "With no negative", "Negatives", "For evaluation"], rows),
    ]


def _precision_and_digest(model: ModelRecord) -> tuple[str, str]:
    if "part" in model.options:  # A user's own.
        return "-", f"{model.weights_sha256} (of its code)"
    return model.precision, model.weights_sha256


def _counts(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in counts if count) or "-"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = header, ["---"] * len(header), *rows
    return "\n".join(f"| {' | '.join(map(_text, line))} |" for line in lines)


def _text(text: str) -> str:
    parts = _CODE_SPAN.split(text)
    return "".join(part if n % 2 else markdown_text(part) for n, part in enumerate(parts))


def _yaml(text: str) -> str:
    """Quote what YAML would not read as this text. A JSON string is also one in YAML."""
    is_plain = re.fullmatch(r"[A-Za-z][\w./*-]*", text) and text.lower() not in _YAML_WORDS
    return text if is_plain else json.dumps(printable(text), ensure_ascii=False)
