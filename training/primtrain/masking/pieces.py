"""Carry word masks onto a tokenizer's pieces, by the characters that each piece came from."""

import re
import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import overload

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from primtrain.masking.batch_masks import BatchMasks
from primtrain.masking.carrying import (
    Batch,
    EffectMasks,
    Flags,
    Overlap,
    carry,
    column,
    spans,
    through,
)

# A tokenizer may drop spaces, accents and control characters, but none drops these.
_LETTER = re.compile("[A-Za-z0-9]")


@overload
def words_to_pieces(
    masks: EffectMasks,
    batch: Batch,
    offsets: ArrayLike | Tensor,
    *,
    texts: Sequence[str] | None = None,
    overlap: Overlap | None = None,
) -> BatchMasks: ...
@overload
def words_to_pieces(
    masks: Flags,
    batch: Batch,
    offsets: ArrayLike | Tensor,
    *,
    texts: Sequence[str] | None = None,
    overlap: Overlap | None = None,
) -> Tensor: ...
def words_to_pieces(
    masks: EffectMasks | Flags,
    batch: Batch,
    offsets: ArrayLike | Tensor,
    *,
    texts: Sequence[str] | None = None,
    overlap: Overlap | None = None,
) -> BatchMasks | Tensor:
    """Carry word masks onto a Hugging Face tokenizer's pieces.

    Every piece of a masked word is masked. Special tokens and padding never are.

    Args:
        masks: A batch's `epoch_masks`, or a single mask [items, words].
        batch: The batch, with its `text`, `char_starts` and `char_ends`.
        offsets: The `offset_mapping` [items, pieces, 2] of
            `tokenizer(batch["text"], padding=True, return_offsets_mapping=True)`.
        texts: What the tokenizer was given, if a prompt was put around each item's text.
        overlap: Whether to "hide" or "keep" a piece that a masked word shares with a kept one. By
            default, the invariant sample keeps it, and any other mask hides it.

    Returns:
        What was given, with word masks of shape [items, pieces].
    """
    starts, ends, present = spans(batch, "char_starts", "char_ends")
    stored = column(batch, "text")
    pieces = _checked_offsets(offsets, stored if texts is None else texts)
    if texts is not None:
        shifts = torch.tensor([_place(*pair) for pair in zip(stored, texts, strict=True)])[:, None]
        starts, ends = starts + shifts, ends + shifts
    starts, ends, present = (each.to(pieces.device) for each in (starts, ends, present))
    first, last = pieces[:, None].unbind(-1)
    cover = torch.maximum(first, starts[..., None]) < torch.minimum(last, ends[..., None])
    return carry(masks, "words", through(cover), present, overlap, present.sum(1))


def pairs_to_pieces(
    masks: Flags,
    batch: Batch,
    offsets: ArrayLike | Tensor,
    *,
    texts: Sequence[str] | None = None,
) -> Tensor:
    """Carry the pair masks of compositions onto a Hugging Face tokenizer's pieces.

    Args:
        masks: A batch's `epoch_masks`: [items, 2] flags that hide the modifier and the noun.
        batch: The batch, with its `modifier_index`, `noun_index` and what `words_to_pieces` needs.
        offsets: As for `words_to_pieces`.
        texts: As for `words_to_pieces`.

    Returns:
        [items, pieces], true for each piece of a hidden word.
    """
    pairs = torch.tensor([column(batch, name) for name in ("modifier_index", "noun_index")]).T
    hidden = torch.as_tensor(masks, dtype=torch.bool, device="cpu")
    if hidden.shape != pairs.shape:
        raise ValueError(
            f"Pair masks must have the shape {tuple(pairs.shape)}, and not {tuple(hidden.shape)}."
        )
    positions = torch.arange(max(map(len, column(batch, "char_starts"))))
    words = ((pairs[..., None] == positions) & hidden[..., None]).any(1)
    return words_to_pieces(words, batch, offsets, texts=texts)


def _checked_offsets(offsets: ArrayLike | Tensor, texts: Sequence[str]) -> Tensor:
    usage = "Tokenize the batch's `text` with `padding=True, return_offsets_mapping=True`"
    try:
        pieces = torch.as_tensor(offsets)
    except (TypeError, ValueError, RuntimeError, KeyError) as error:
        raise ValueError(f"{usage}, and pass the result's `offset_mapping`.") from error
    if pieces.ndim != 3 or (len(pieces), pieces.shape[2]) != (len(texts), 2):
        raise ValueError(
            f"The offsets have the shape {tuple(pieces.shape)}, and not [{len(texts)}, pieces, 2]. "
            f"{usage}, and pass the result's `offset_mapping`."
        )
    first, last = pieces.cpu().unbind(-1)
    # In one text, neither end of a piece lies before that of an earlier piece.
    backwards = (first < first.cummax(1).values) | (last < last.cummax(1).values)
    if (backwards & (first < last)).any():
        raise ValueError(
            "The offsets start again within an item, as they do for a list of words or a pair of "
            f"texts. {usage}. For a pair, set the other text's offsets to 0."
        )
    if (last > torch.tensor([len(text) for text in texts])[:, None]).any():
        raise ValueError(
            f"The offsets reach past the end of an item's text. {usage}. If you put a prompt "
            "around it, pass the whole strings as `texts=`."
        )
    # Not an error: SentencePiece's offsets also slip if a text starts with a control character.
    if any(map(_skips_a_letter, pieces.tolist(), texts)):
        warnings.warn(
            "The offsets skip letters of an item's text, so the wrong pieces may be masked. "
            f"{usage}, and do not edit it first. If you put a prompt around it, pass the whole "
            "strings as `texts=`.",
            stacklevel=3,
        )
    return pieces


def _skips_a_letter(offsets: list[list[int]], text: str) -> bool:
    """Truncation leaves out only the ends of a text, so this looks between the pieces."""
    real = [(start, end) for start, end in offsets if start < end]
    return any(_LETTER.search(text, end, start) for (_, end), (start, _) in pairwise(real))


def _place(text: str, prompt: str) -> int:
    """Where an item's text starts in the string that was tokenized."""
    start = prompt.find(text)
    if start < 0 or start != prompt.rfind(text):
        raise ValueError(f"Each of `texts=` must hold its item's text once: {text!r} in {prompt!r}")
    return start
