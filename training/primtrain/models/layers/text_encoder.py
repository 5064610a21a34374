"""A pretrained text encoder, kept frozen, as one more input of VL-BERT or LXMERT."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from primschema import PrimError
from primtrain.data.vocabulary import CLS, MASK, PAD, SEP
from primtrain.models import ModelConfig
from primtrain.models.layers.bert import Packing, initialise

_MOST_PIECES = 4
_NO_PIECE = -1


class TextEncoder(nn.Module):
    """Gives each of our tokens the encoder's vector of its first piece, in its context.

    A hidden word is one mask token, so its number of pieces gives nothing away.
    """

    pieces: Tensor
    """[vocabulary, pieces]: the encoder's ids for each of our tokens, padded with _NO_PIECE."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        assert config.text_encoder
        tokenizer, encoder = load_encoder(config.text_encoder, "text_encoder")
        self.encoder = encoder.requires_grad_(False)
        self.register_buffer("pieces", _pieces(tokenizer, config))
        self.projection = nn.Linear(encoder.config.hidden_size, config.width)
        self.projection.apply(initialise)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.eval()
        return self

    def forward(self, tokens: Tensor) -> Tensor:
        """[items, tokens, width]."""
        pieces = self.pieces[tokens]
        counts = (pieces != _NO_PIECE).sum(2)
        lengths = counts.sum(1)
        packing = Packing.of_lengths(lengths, int(lengths.max()))
        ids = packing.pad(pieces[pieces != _NO_PIECE][:, None]).squeeze(2)
        with torch.no_grad():
            hidden = self.encoder(input_ids=ids, attention_mask=packing.present.long())[0]
        firsts = (counts.cumsum(1) - counts).clamp(max=ids.shape[1] - 1)
        vectors = hidden.take_along_dim(firsts[..., None], dim=1)
        projected: Tensor = self.projection(F.normalize(vectors, dim=2))
        return projected


def load_encoder(name: str, setting: str) -> tuple[Any, Any]:
    """A tokenizer and its model. `setting` is the keyword that named it."""
    try:
        from transformers import AutoModel, AutoTokenizer
    except ImportError:
        raise PrimError(f"`{setting}=` needs transformers: pip install transformers") from None
    try:
        tokenizer = AutoTokenizer.from_pretrained(name)
        if None in (tokenizer.cls_token, tokenizer.sep_token, tokenizer.mask_token):
            raise ValueError("Its tokenizer lacks a class, a separator or a mask token.")
        return tokenizer, AutoModel.from_pretrained(name, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise PrimError(
            f"`{setting}={name!r}` must be a model like BERT, in a folder or on the Hugging "
            f"Face hub. {str(error).splitlines()[0]}"
        ) from error


def _pieces(tokenizer: Any, config: ModelConfig) -> Tensor:
    # Some tokenizers spell a word differently at the start of a text, and the space prevents that.
    words = [f" {word}" for word in config.vocabulary]
    encoded = tokenizer(words, add_special_tokens=False, split_special_tokens=True)["input_ids"]
    ids = [each[:_MOST_PIECES] or [tokenizer.mask_token_id] for each in encoded]
    ids[PAD] = []
    ids[CLS], ids[SEP] = [tokenizer.cls_token_id], [tokenizer.sep_token_id]
    ids[MASK] = [tokenizer.mask_token_id]
    rows = [torch.tensor(each, dtype=torch.int64) for each in ids]
    return pad_sequence(rows, batch_first=True, padding_value=_NO_PIECE)
