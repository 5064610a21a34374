"""The calibrated similarity of regions to key words. docs/results.md has the trials.

A raw cosine has two biases. Some crops are close to every text, and some words are close to every
crop. Both are measured here without any other image, so an item scores the same in any build.
"""

import numpy as np
from numpy.typing import NDArray

# A model-written list of everyday words. Changing it changes every calibrated effect.
REFERENCE_WORDS = tuple(
    """
    person man woman child face hand hair crowd animal dog bird fish insect cattle tree grass
    flower leaf rock sand snow water sky cloud mountain field road street building wall window door
    roof floor fence bridge sign pole lamp vehicle wheel engine furniture shelf curtain pillow box
    bag basket plate jar pot tool rope wire machine screen paper picture toy game instrument food
    fruit vegetable bread meat drink shirt coat hat shoe glove helmet flag statue shadow

    thing object item stuff kind type part piece group number amount color shape size material
    pattern side top bottom middle edge background area place scene view photo image way time

    red orange yellow green blue purple pink brown black white gray dark bright pale colorful large
    small tall short long wide thin round square flat sharp smooth rough shiny dull soft wooden
    metal plastic glass stone striped old new young clean dirty wet empty open
    """.split()  # noqa: SIM905
)

# Rounding makes the embeddings of equal crops in different batches differ by up to this much.
_ROUNDING = 1e-5


def calibrated(
    regions: NDArray[np.float32], key_words: NDArray[np.float32], reference: NDArray[np.float32]
) -> NDArray[np.float32]:
    """A score for each region of one image. Each argument holds embeddings of unit length."""
    if np.ptp(regions, axis=0).max() <= _ROUNDING:
        return np.zeros(len(regions), np.float32)
    wide = regions.astype(np.float64)
    usual = wide @ reference.T
    spread = usual.std(axis=1, keepdims=True)
    # Standardise each cosine against the same region's cosines with the reference words.
    scores = (wide @ key_words.T - usual.mean(axis=1, keepdims=True)) / np.where(spread, spread, 1)
    # Centre each word over the regions, so that one that fits all, such as "thing", favours none.
    scores -= scores.mean(axis=0)
    # A soft maximum, so that a region gains from each key word that it fits.
    pooled = np.logaddexp.reduce(scores, axis=1) - np.log(len(key_words))
    return np.asarray(pooled, np.float32)
