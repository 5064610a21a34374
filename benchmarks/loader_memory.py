"""The memory that a DataLoader's workers do not share, as they go through an epoch.

python benchmarks/loader_memory.py DATASET
"""

import sys

import psutil
from torch.utils.data import DataLoader

from primtrain import ShardDataset, ShardSampler, collate


def main(location: str) -> None:
    dataset = ShardDataset(location, "train")
    sampler = ShardSampler(dataset, batch_size=256)
    loader = DataLoader(dataset, batch_sampler=sampler, collate_fn=collate, num_workers=2)
    marks = {max(len(loader) * percent // 100, 1): percent for percent in (5, 25, 50, 75, 100)}
    for step, _ in enumerate(loader, 1):
        if step in marks:
            own = (worker.memory_full_info().uss for worker in psutil.Process().children())
            print(f"{marks[step]}% of {len(dataset):,} items: {max(own) / 1e6:.0f} MB a worker")


if __name__ == "__main__":
    main(sys.argv[1])
