"""Stream a split with webdataset alone: python with_webdataset.py DATASET"""

import json
import sys
from pathlib import Path

import webdataset

root = Path(sys.argv[1])
shards = json.loads((root / "manifest.json").read_text())["splits"]["train"]["shards"]
samples = webdataset.WebDataset([str(root / shard["tar"]) for shard in shards], shardshuffle=False)

items = rows = 0
for sample in samples.decode():  # An image or a video, with all its items.
    items += len(sample["json"]["items"])
    rows += len(sample["json"]["items"]) * len(sample["features.npy"])

# A tar that is cut between two members ends without an error, so count.
if items != sum(shard["items"] for shard in shards):
    sys.exit("A shard is cut short. Copy the dataset again.")
print(f"{items} items, {rows} feature rows")
