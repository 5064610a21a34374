"""The effect losses in a plain PyTorch loop: python plain_pytorch.py VQA_DATASET"""

import sys

import torch
from own_model import MASK, Answerer
from torch.nn.functional import cross_entropy

from primtrain import EffectsObjective, ShardDataset, ShardSampler

torch.manual_seed(0)  # For the first weights. ShardSampler has its own seed.
model = Answerer(sys.argv[1])
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)

train = ShardDataset(sys.argv[1], "train")
loader = train.loader(ShardSampler(train, batch_size=32))
objective = EffectsObjective(model, cross_entropy, task="vqa", mask_token=MASK)
for _epoch in range(20):  # Each pass has a new order and new masks.
    for batch in loader:
        words, labels = model.encode(batch["words"], batch["answers"])
        inputs = words, batch["features"], batch["row_counts"]
        loss = objective(*inputs, labels=labels, masks=batch["epoch_masks"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

val, right = ShardDataset(sys.argv[1], "val"), 0
for batch in val.loader(ShardSampler(val, 256, train=False)):
    words, labels = model.encode(batch["words"], batch["answers"])
    with torch.no_grad():
        logits = model(words, batch["features"], batch["row_counts"])
    right += int((logits.argmax(1) == labels).sum())
print(f"val accuracy {right / len(val):.3f}")
