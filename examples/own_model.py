"""Someone's own VQA model, with its own encoding of words. It knows nothing of effects.

It is for your own trainer. `primtrain run --model` needs the interface in docs/extending.md.
"""

import pyarrow.compute as pc
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from primschema import Dataset

PAD, MASK = 0, 1


class Answerer(nn.Module):
    def __init__(self, location: str) -> None:
        super().__init__()
        dataset = Dataset(location)
        columns = dataset.items("train", ["words", "answers"]).columns
        words, answers = (pc.list_flatten(column).unique().tolist() for column in columns)
        self.word_ids = {word: n for n, word in enumerate(words, start=MASK + 1)}
        self.answer_ids = {answer: n for n, answer in enumerate(answers)}
        self.question = nn.EmbeddingBag(len(self.word_ids) + 2, 64, padding_idx=PAD)
        self.region = nn.Linear(dataset.manifest.feature_dim, 64)
        self.answer = nn.Linear(64, len(self.answer_ids))

    def encode(self, texts: list[list[str]], answers: list[list[str]]) -> tuple[Tensor, Tensor]:
        """One id for each stored word, since that is what the masks index."""
        ids = [torch.tensor([self.word_ids.get(word, MASK) for word in text]) for text in texts]
        labels = torch.tensor([self.answer_ids.get(given[0], -1) for given in answers])
        device = self.answer.weight.device
        return pad_sequence(ids, batch_first=True).to(device), labels.to(device)

    def forward(self, words: Tensor, features: Tensor, counts: Tensor) -> Tensor:
        joint = (self.region(features) * self.question(words)[:, None]).relu()
        present = torch.arange(features.shape[1], device=counts.device) < counts[:, None]
        return self.answer((joint * present[..., None]).sum(1))
