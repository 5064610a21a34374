"""How often a video's most similar clip lies in the true moment, for docs/results.md.

python benchmarks/frame_similarity.py DATASET
"""

import sys

import numpy as np

from primschema import Dataset


def main(dataset: Dataset) -> None:
    for split in dataset.manifest.splits:
        items = dataset.items(split, ["visual_similarity", "moment_clips", "row_count"]).to_pylist()
        hits = [np.argmax(item["visual_similarity"]) in item["moment_clips"] for item in items]
        chance = np.mean([len(item["moment_clips"]) / item["row_count"] for item in items])
        print(f"{split}: {np.mean(hits):.1%} of {len(items):,} queries; chance {chance:.1%}")


if __name__ == "__main__":
    main(Dataset(sys.argv[1]))
