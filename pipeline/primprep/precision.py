"""The precision that each model runs in. Importing this does not import torch."""

from primschema.errors import PrimError

PRECISIONS = ("fp32", "fp16", "bf16")

BF16_WHERE_CHECKED = "auto"
"""What `--precision auto` asks of each model on a CPU with bf16 arithmetic."""

# Weights, by SHA-256, whose every output on real crops keeps a cosine of 0.99 to fp32.
# benchmarks/fidelity.py measures that, and docs/performance.md has the figures.
_CHECKED_IN_BF16: dict[str, str] = {}


def settle_precision(precision: str, weights_sha256: str) -> str:
    """The precision for one model, given the build's."""
    if precision == BF16_WHERE_CHECKED:
        return "bf16" if weights_sha256 in _CHECKED_IN_BF16.values() else "fp32"
    if precision not in PRECISIONS:
        raise PrimError(f"There is no precision {precision!r}. Choose {', '.join(PRECISIONS)}.")
    return precision
