"""Hard negatives: texts that differ a little from a true one, and are false of its picture."""

from primschema.negatives.blind import BASELINES, BlindBaselines, blind_credits
from primschema.negatives.reader import KINDS, evaluation_pairs, read_negatives

__all__ = [
    "BASELINES",
    "KINDS",
    "BlindBaselines",
    "blind_credits",
    "evaluation_pairs",
    "read_negatives",
]
