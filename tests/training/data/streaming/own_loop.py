"""Someone's loop under torchrun: `own_loop.py DATASET FOLDER`. Rank 1 dies at $KILL_AT_STEP.

Rank 0 saves all the ranks' items after each step, which is the checkpoint that it resumes from.
"""

import json
import os
import signal
import sys
from pathlib import Path

from torch import distributed as dist
from torch.utils.data import DataLoader

from primtrain import ShardStream

if __name__ == "__main__":
    dist.init_process_group("gloo")
    checkpoint = Path(sys.argv[2], "steps.json")
    steps = json.loads(checkpoint.read_text()) if checkpoint.exists() else []
    stream = ShardStream(sys.argv[1], "train", batch_size=8, shuffle_buffer=10)
    loader = DataLoader(stream, batch_size=None, num_workers=2, persistent_workers=True)
    first_epoch, step = divmod(len(steps), len(loader))
    stream.set_epoch(first_epoch, step)
    for _ in range(first_epoch, 2):
        for batch in loader:
            if dist.get_rank() == 1 and len(steps) == int(os.environ.get("KILL_AT_STEP", -1)):
                os.kill(os.getpid(), signal.SIGKILL)
            parts = [None, None]
            dist.all_gather_object(parts, batch["item_id"])
            steps.append(parts)
            if dist.get_rank() == 0:
                checkpoint.with_suffix(".new").write_text(json.dumps(steps))
                checkpoint.with_suffix(".new").replace(checkpoint)
            dist.barrier()
    dist.destroy_process_group()
