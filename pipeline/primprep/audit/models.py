"""Whether a build's models may have been trained on the test data, going by the manifest."""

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
    if manifest.settings.get("scorer") == "labels":
        caveats.append("scorer (labels): An oracle. Its effects come from the annotations.")
    imported = isinstance(manifest.settings.get("features"), dict)
    unknown = "The features were imported, so nothing records what their model was trained on."
    if named := manifest.models.get("features"):
        unknown = f"The features were imported, so it is not verified that {named.name} made them."
    elif dataset.task.medium == "image":
        unknown += " Bottom-up attention was trained on Visual Genome, which overlaps COCO."
    if caveats:
        message = "State these caveats beside any result." + (f" {unknown}" if imported else "")
        return _CHECK.finding("warn", message, caveats)
    if imported:
        return _CHECK.finding("unchecked", unknown)
    return _CHECK.finding("pass", "No model is recorded as trained on the test data.")
