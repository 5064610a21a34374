"""Word vectors from a pretrained text encoder, for those who have no GloVe file."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from primtrain.models.layers.text_encoder import load_encoder

_WORDS_AT_ONCE = 256


@torch.no_grad()
def embed_words(name: str, words: Sequence[str]) -> Tensor:
    """[words, dimensions]: the mean of the encoder's outputs for each word alone, of length 1."""
    tokenizer, encoder = load_encoder(name, "word_model")
    sums = []
    for start in range(0, len(words), _WORDS_AT_ONCE):
        some = list(words[start : start + _WORDS_AT_ONCE])
        inputs = tokenizer(some, padding=True, truncation=True, return_tensors="pt")
        present = inputs["attention_mask"]
        states = encoder(input_ids=inputs["input_ids"], attention_mask=present)[0]
        sums.append((states * present[..., None]).sum(1))
    return F.normalize(torch.cat(sums), dim=1)
