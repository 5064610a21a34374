"""Load a dataset with Hugging Face `datasets` alone: python with_datasets.py DATASET"""

import sys
from pathlib import Path

import datasets
import numpy as np

root = Path(sys.argv[1])
items = datasets.load_dataset(str(root), split="train")  # The card's header names the files.


def add_features(batch: dict[str, list]) -> dict[str, list]:
    features = []
    for shard, offset in zip(batch["shard"], batch["features_offset"], strict=True):
        with (root / shard).open("rb") as tar:
            tar.seek(offset)
            features.append(np.load(tar))
    return batch | {"features": features}


rows = sum(len(item["features"]) for item in items.with_transform(add_features))
print(f"{len(items)} items, {rows} feature rows")
