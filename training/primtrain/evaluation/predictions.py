"""A model's answers in the composition task. Both words are hidden, and predicted in one pass."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from primschema import PrimError
from primschema.support.console import progress
from primtrain.data.pairs import PairItems
from primtrain.data.vocabulary import UNKNOWN
from primtrain.evaluation.figures import Predictions
from primtrain.hardware import Hardware

# Fixed, since the shape of a batch can move the last bits of a score.
_BATCH_SIZE = 128


@torch.no_grad()
def predict(model: nn.Module, items: PairItems, hardware: Hardware, label: str) -> Predictions:
    model.eval()
    shape = (len(items), 2)
    words, losses = np.empty(shape, np.int64), np.empty(shape, np.float64)
    # Texts of like length together, so that attention sees little padding.
    order = np.argsort(items.lengths, kind="stable")
    batches = items.batches(order, np.ones(shape, np.bool_), _BATCH_SIZE, hardware)
    with progress(label, len(items)) as advance:
        for number, batch in enumerate(batches):
            rows = order[number * _BATCH_SIZE :][:_BATCH_SIZE]
            logits = model(batch.inputs)
            # The argmax of NaNs is a word like any other, and would be scored as one.
            if (faulty := ~logits.sum(1).isfinite()).any():
                item_id = items.ids[rows[int(faulty.nonzero()[0]) // 2]]
                raise PrimError(
                    f"The model's output for item {item_id} is not finite. Lower the "
                    "learning rate, or check that the dataset's features are finite."
                )
            loss = F.cross_entropy(logits, batch.labels, ignore_index=UNKNOWN, reduction="none")
            words[rows] = logits.argmax(1).view(-1, 2).cpu().numpy()
            losses[rows] = loss.view(-1, 2).cpu().numpy()
            advance(len(rows))
    return Predictions(words, losses)
