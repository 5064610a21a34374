"""How much is masked. It is separate from masks.py so that settings can load without NumPy."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True, kw_only=True)
class MaskRates:
    """The sizes of the high-effect sets, and how much of a set is masked.

    The defaults are the paper's.
    """

    word_high: float = 0.7
    """The share of words, by effect, in the high set. The rest are the low set."""
    visual_high: float = 0.5
    """The same for regions or clips."""
    word_equivariant: float = 0.5
    """The share of the high set that an equivariant sample masks."""
    visual_equivariant: float = 0.8
    """The same for regions or clips."""
    word_invariant: float = 0.5
    """The share of the low set that an invariant sample masks."""
    visual_invariant: float = 0.5
    """The same for regions or clips."""
    strict: bool = False
    """Put everything with an item's greatest effect (nouns, true clips) in the high set."""

    def __post_init__(self) -> None:
        for name, rate in asdict(self).items():
            if not 0 <= rate <= 1:
                raise ValueError(f"{name} must lie between 0 and 1, not {rate}")
