"""Read items as a table, and their features by offset: python with_pandas.py DATASET"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

root = Path(sys.argv[1])
items = pd.concat(map(pd.read_parquet, sorted(root.glob("train/items-*.parquet"))))

rows = 0
for item in items.itertuples():
    with (root / item.shard).open("rb") as tar:
        tar.seek(item.features_offset)
        rows += len(np.load(tar))
print(f"{len(items)} items, {rows} feature rows")
