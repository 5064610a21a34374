"""GLT's text input: drop a question's stop words, split it into sentences, and embed them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from primtrain.data.vocabulary import MASK, PAD
from primtrain.models.layers.bert import Packing, layer_norm
from primtrain.models.layers.lstm import Lstm

STOP_WORDS = ("?", "!", "the", "there", "is", "a", "as", "of", "are", "other", "on", "that")
SENTENCE_BREAK = ";"


@dataclass(frozen=True)
class Sentences:
    """At most one sentence for each question of a batch. None is empty."""

    questions: Tensor
    """[sentences]: the row of the batch that each comes from."""
    lengths: Tensor
    """[sentences]"""
    tokens: Tensor
    """[words]: sentence after sentence, without padding."""


class SentenceSplitter(nn.Module):
    """Drops stop words, and splits at the first semicolon. A masked word is neither."""

    is_stop_word: Tensor
    is_break: Tensor

    def __init__(self, vocabulary: Sequence[str], max_words: int) -> None:
        super().__init__()
        self.max_words = max_words
        is_stop_word = torch.tensor([token in STOP_WORDS for token in vocabulary])
        is_break = torch.tensor([token == SENTENCE_BREAK for token in vocabulary])
        self.register_buffer("is_stop_word", is_stop_word, persistent=False)
        self.register_buffer("is_break", is_break, persistent=False)

    def forward(self, words: Tensor) -> tuple[Sentences, Sentences]:
        """Every question's first sentence, and the second sentences of those that have one."""
        is_break = self.is_break[words]
        breaks_so_far = is_break.cumsum(1)
        kept = (words != PAD) & ~self.is_stop_word[words] & ~(is_break & (breaks_so_far == 1))
        # With nothing before the semicolon, what follows it is the only sentence.
        has_opening = (kept & (breaks_so_far == 0)).any(1, keepdim=True)
        in_second = kept & (breaks_so_far > 0) & has_opening
        in_first = kept & ~in_second

        # A question with no word left becomes one mask token, which an extra column holds.
        is_wordless = ~kept.any(1, keepdim=True)
        tokens = nn.functional.pad(words, (0, 1), value=MASK)
        return (
            self._select(tokens, torch.cat([in_first, is_wordless], dim=1)),
            self._select(tokens[:, :-1], in_second),
        )

    def _select(self, tokens: Tensor, chosen: Tensor) -> Sentences:
        chosen = chosen & (chosen.cumsum(1) <= self.max_words)
        lengths = chosen.sum(1)
        questions = lengths.nonzero().squeeze(1)
        return Sentences(questions, lengths[questions], tokens[chosen])


class WordEncoder(nn.Module):
    """A vector for each word, optionally put in the context of its sentence by a BiLSTM."""

    def __init__(self, vocabulary_size: int, width: int, dropout: float, lstm_layers: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.norm = layer_norm(width)
        self.dropout = nn.Dropout(dropout)
        self.bilstm = (
            Lstm(width, width // 2, lstm_layers, bidirectional=True) if lstm_layers else None
        )

    def forward(self, sentences: Sentences) -> Tensor:
        """[words, width]"""
        vectors: Tensor = self.dropout(self.norm(self.embedding(sentences.tokens)))
        if self.bilstm is None:
            return vectors
        # Without packing, the backward direction would read padding, and depend on the batch.
        packing = Packing.of_lengths(sentences.lengths, int(sentences.lengths.max()))
        packed = pack_padded_sequence(
            packing.pad(vectors), sentences.lengths.cpu(), batch_first=True, enforce_sorted=False
        )
        in_context, _ = pad_packed_sequence(self.bilstm(packed)[0], batch_first=True)
        return packing.pack(in_context)
