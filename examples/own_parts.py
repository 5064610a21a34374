"""Add a filter, a feature model and a stage to a build, from outside the package.

    python examples/own_parts.py [SOURCE]

Run it twice, and the second build reuses all three. Edit one, and only that one runs again.
"""

import sys

import numpy as np

import primprep

MOST_WORDS = 9
BINS = 8


def keep(record):
    """A filter. Leave long captions out of training, and keep the test split whole."""
    return record["split"] != "train" or len(record["text"].split()) <= MOST_WORDS


def histograms(pictures):
    """A feature model. It gives a row for each picture, which is a whole image or a box's crop."""
    rows = []
    for picture in pictures:
        counts = np.reshape(picture.histogram(), (3 * BINS, -1)).sum(axis=1)
        rows.append(counts / (picture.width * picture.height))
    return rows


@primprep.per_media
def colour(record):
    """A stage. What it returns for an image becomes columns of that image's items."""
    pixels = np.asarray(record["image"]) / 255
    return {"brightness": pixels.mean(), "mean_colour": pixels.mean(axis=(0, 1))}


dataset = primprep.build_compositions(
    "compcoco",
    source=sys.argv[1] if len(sys.argv) > 1 else None,
    filter=keep,
    regions=histograms,
    stages=[colour],
    out="shards/own-parts",
)
print(dataset.manifest.counts["text"])
print(dataset.items("train", ["text", "brightness", "mean_colour"]).slice(0, 2).to_pylist())
