"""Take a val or test split that a corpus lacks from its training media."""

from collections.abc import Collection

from primschema.hashing import draw

# The share to take, and the most media.
_SIZES = {"val": (0.05, 1_000), "test": (0.1, 10_000)}


def set_aside(training_ids: Collection[str], split: str, seed: int) -> set[str]:
    share, most = _SIZES[split]
    count = min(max(round(share * len(training_ids)), 1), most, len(training_ids) // 2)
    return set(sorted(training_ids, key=lambda media_id: draw(seed, split, media_id))[:count])
