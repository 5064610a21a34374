"""Whether a build's models may have been trained on the test data, going by the manifest."""

from collections.abc import Iterator

from primprep.audit.findings import Check, Finding
from primschema import Dataset

_CHECK = Check("models", "What the models have seen")


def check_models(dataset: Dataset) -> Finding:
    manifest = dataset.manifest
    caveats = [
        f"{role} ({model.name}): {caveat}"
        for role, model in manifest.models.items()
        for caveat in model.caveats
    ]
    caveats += [
        f"the layer {name} ({model.name}): {caveat}"
        for name, layer in manifest.layers.items()
        for model in layer.models.values()
        for caveat in model.caveats
    ]
    if manifest.settings.get("scorer") == "labels":
        caveats.append("scorer (labels): An oracle. Its effects come from the annotations.")
    unknown = list(_imports(dataset))
    if caveats:
        message = " ".join(["State these caveats beside any result.", *unknown])
        return _CHECK.finding("warn", message, caveats)
    if unknown:
        return _CHECK.finding("unchecked", " ".join(unknown))
    return _CHECK.finding("pass", "No model is recorded as trained on the test data.")


def _imports(dataset: Dataset) -> Iterator[str]:
    """What is unknown about features that were made elsewhere."""
    manifest = dataset.manifest
    if isinstance(manifest.settings.get("features"), dict):
        if named := manifest.models.get("features"):
            yield f"The features were imported, so it is not verified that {named.name} made them."
        else:
            yield "The features were imported, so nothing records what their model was trained on."
            if dataset.task.medium == "image":
                yield "Bottom-up attention was trained on Visual Genome, which overlaps COCO."
    for name, layer in manifest.layers.items():
        if "features" in layer.settings:
            yield f"The layer {name} was imported, so nothing records what its model has seen."
