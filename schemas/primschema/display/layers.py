"""Describe a dataset's layers, from its manifest alone."""

from dataclasses import dataclass

from primschema.manifest import LayerRecord, Manifest
from primschema.negatives.totals import NegativeTotals


@dataclass(frozen=True)
class LayerSummary:
    kind: str
    bytes: int
    holds: str
    """Its kind in words, with the size of its pictures or the width of its features."""
    made_by: str
    missing: int
    """How many images or videos it lacks."""
    warnings: list[str]


def summarise_layers(manifest: Manifest) -> dict[str, LayerSummary]:
    return {
        name: LayerSummary(
            kind=layer.kind,
            bytes=sum(manifest.files[file].size for file in layer.files),
            holds=_holds(layer),
            made_by=_made_by(layer),
            missing=layer.missing,
            warnings=layer.warnings,
        )
        for name, layer in manifest.layers.items()
    }


def _holds(layer: LayerRecord) -> str:
    if side := layer.settings.get("image_size"):
        return f"{layer.kind}, shrunk to {side} px"
    if layer.feature_dim:
        rows = "" if layer.same_rows else ", with rows of their own"
        return f"{layer.kind} of width {layer.feature_dim:,}{rows}"
    if layer.kind == "negatives":
        totals = NegativeTotals.of(layer.statistics.values())
        return (
            f"{totals.negatives:,} negatives, {totals.evaluation:,} of them for evaluation; "
            f"{totals.without:,} of {totals.texts:,} texts allow none"
        )
    return layer.kind


def _made_by(layer: LayerRecord) -> str:
    models = ", ".join(model.name for model in layer.models.values())
    return models or ("an import" if "features" in layer.settings else "the source's files")
