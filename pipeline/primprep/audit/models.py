"""What the models behind a dataset may have seen. Here alone, the manifest is taken at its word."""

from primprep.audit.findings import Check, Finding
from primschema import Manifest

_CHECK = Check("models", "What the models have seen")


def check_models(manifest: Manifest) -> Finding:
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
        unknown = f"The features were imported, and are only said to be those of {named.name}."
    elif manifest.task != "tvg":
        unknown += " Bottom-up attention's saw Visual Genome, which shares images with COCO."
    if caveats:
        message = "State these caveats beside any result." + (f" {unknown}" if imported else "")
        return _CHECK.found("warn", message, caveats)
    if imported:
        return _CHECK.found("unchecked", unknown)
    return _CHECK.found("pass", "No model is recorded as trained on the test data.")
