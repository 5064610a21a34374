"""Whether a dataset's layers are its own, and what they lack."""

from collections.abc import Iterator

from primprep.audit.contents import tuples
from primprep.audit.findings import Check, Finding
from primschema import Dataset
from primschema._shared.text import counted
from primschema.layers import Layer

_CHECK = Check("layers", "Layers")


def check_layers(dataset: Dataset) -> Finding:
    records, own = dataset.manifest.layers, dataset.manifest.shards_digest
    if foreign := [name for name, record in records.items() if record.shards_digest != own]:
        message = f"Made for another dataset: {', '.join(foreign)}. Add each layer again."
        return _CHECK.finding("fail", message)

    missing = {name: record.missing for name, record in records.items()}
    warnings = [f"{name}: {text}" for name, record in records.items() for text in record.warnings]
    if not warnings and not any(missing.values()):
        message = f"Every layer has every {dataset.task.medium}: {', '.join(records)}."
        return _CHECK.finding("pass", message, missing=missing)
    absent = [line for name in records if missing[name] for line in _absent(dataset.layer(name))]
    message = f"Adding the layers gave {counted(len(warnings), 'warning')}."
    if any(missing.values()):
        message += " Results that use an incomplete layer may not compare with those that do not."
    return _CHECK.finding("warn", message, [*warnings, *absent], missing=missing)


def _absent(layer: Layer) -> Iterator[str]:
    for split in layer.dataset.splits if layer.has_tars else ():
        for media_id, reason in tuples(layer.table(split), "media_id", "missing"):
            if reason:
                yield f"{layer.name} lacks {split} {media_id}: {reason}"
