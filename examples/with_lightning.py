"""The effect losses in a Lightning module: python with_lightning.py VQA_DATASET [PROCESSES]"""

import sys
from typing import Any

import lightning
import torch
from own_model import MASK, Answerer
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

from primtrain import EffectsObjective, ShardDataset, ShardSampler, collate


class Module(lightning.LightningModule):
    def __init__(self, model: Answerer) -> None:
        super().__init__()
        self.model = model
        self.objective = EffectsObjective(model, cross_entropy, task="vqa", mask_token=MASK)

    def training_step(self, batch: dict[str, Any]) -> torch.Tensor:
        words, labels = self.model.encode(batch["words"], batch["answers"])
        inputs = words, batch["features"], batch["row_counts"]
        loss = self.objective(*inputs, labels=labels, masks=batch["epoch_masks"])
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(words), sync_dist=True)
        return loss

    def on_train_epoch_end(self) -> None:
        self.print(f"epoch {self.current_epoch}: loss {self.trainer.callback_metrics['loss']:.3f}")

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=0.01)


if __name__ == "__main__":
    torch.manual_seed(0)  # For the first weights. ShardSampler has its own seed.
    train = ShardDataset(sys.argv[1], "train")
    trainer = lightning.Trainer(
        max_epochs=10,
        devices=int(sys.argv[2]) if sys.argv[2:] else 1,
        use_distributed_sampler=False,  # ShardSampler divides each batch among the ranks itself.
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    loader = DataLoader(train, batch_sampler=ShardSampler(train, batch_size=32), collate_fn=collate)
    trainer.fit(Module(Answerer(sys.argv[1])), loader)
