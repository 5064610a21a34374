"""The command that writes a dataset in another trainer's layout."""

import shlex
from typing import TYPE_CHECKING

from primprep import api
from primprep.settings import ExportSettings
from primschema._shared.cli import Command, print_json, print_text
from primschema._shared.text import counted, printable

if TYPE_CHECKING:
    from primprep.export.exporting import Export


def _show(export: "Export", settings: ExportSettings) -> None:
    print_text(f"Wrote {export.out}")
    for name, split in export.splits.items():
        samples, images = counted(split.samples, "sample"), counted(split.images, "image")
        print_text(f"  {printable(name)}: {samples} of {images}, in {counted(split.tars, 'tar')}")
    tars = _tars(export)
    if "train" in tars:
        flags: list[object] = ["--train-data", tars["train"]]
        if "val" in tars:
            flags += ["--val-data", tars["val"], "--val-num-samples", export.splits["val"].samples]
        print_text(f"Give open_clip's trainer: {shlex.join(map(str, flags))}")
        most = export.splits["train"].tars
        print_text(f"Its --workers times the GPUs must not exceed {most:,}.")


def _as_json(export: "Export", settings: ExportSettings) -> None:
    splits = {name: split.model_dump() for name, split in export.splits.items()}
    print_json(out=str(export.out), splits=splits, tars=_tars(export), warnings=export.warnings)


def _tars(export: "Export") -> dict[str, str]:
    return {name: export.tars(name) for name, split in export.splits.items() if split.tars}


COMMANDS = [
    Command(
        "export",
        api.export_dataset,
        _show,
        _as_json,
        arguments=["dataset"],
        examples=["primprep export shards/compcoco --to open_clip --out compcoco-open-clip"],
        panel="Build a dataset",
    ),
]
