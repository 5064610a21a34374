"""Carry masks from stored primitives (words, regions, clips) onto the units that a model reads."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from primschema import Masks
from primtrain.masking.batch_masks import BatchMasks, Hidden, StoredMask

Batch = Mapping[str, Any]
EffectMasks = BatchMasks | Masks
Flags = Tensor | NDArray[Any]
Overlap = Literal["hide", "keep"]
"""What happens to a unit that belongs both to a masked primitive and to a kept one."""

Touched = Callable[[Tensor], Tensor]
"""Takes flags [items, primitives], and gives the units [items, ...] that those primitives touch."""


def carry(
    masks: EffectMasks | Flags,
    modality: Literal["words", "visual"],
    touched: Touched,
    sparing: Tensor,
    overlap: Overlap | None,
    lengths: Tensor | None = None,
) -> BatchMasks | Tensor:
    """Convert one modality of a batch's masks, or a single mask.

    The equivariant sample must lose its evidence, so by default it hides every unit that a masked
    primitive touches. The invariant sample must keep its evidence, so it spares every unit that a
    kept primitive touches. `sparing` [items, primitives] flags those that can spare a unit.
    `lengths` is each item's number of primitives, if it is known.
    """
    if overlap not in (None, "hide", "keep"):
        raise ValueError(f"overlap is {overlap!r}: choose from hide, keep")

    def convert(mask: Flags, default: Overlap) -> Tensor:
        flags = _checked(mask, sparing, lengths, modality)
        hidden = touched(flags)
        return hidden & ~touched(sparing & ~flags) if (overlap or default) == "keep" else hidden

    if isinstance(masks, Masks):
        masks = BatchMasks.from_arrays(masks)
    if not isinstance(masks, BatchMasks):
        return convert(masks, "hide")
    stored: Hidden = getattr(masks, modality)
    carried = Hidden(convert(stored.equivariant, "hide"), convert(stored.invariant, "keep"))
    # If all that was masked has been cut off, the sample is the original, and deserves no penalty.
    lost = stored.equivariant.any(1) & ~carried.equivariant.flatten(1).any(1).to(masks.u.device)
    return masks._replace(**{modality: carried}, u=masks.u.masked_fill(lost, 0))


def spans(batch: Batch, starts: str, ends: str) -> tuple[Tensor, Tensor, Tensor]:
    """Two columns of lists as padded tensors [items, longest], and the flags of what is real."""
    columns = [column(batch, name) for name in (starts, ends)]
    lengths = torch.tensor([len(each) for each in columns[0]])
    first, last = (
        pad_sequence([torch.as_tensor(each, dtype=torch.float32) for each in lists], True)
        for lists in columns
    )
    return first, last, torch.arange(first.shape[1]) < lengths[:, None]


def column(batch: Batch, name: str) -> Sequence[Any]:
    if name not in batch or any(value is None for value in batch[name]):
        raise ValueError(
            f"The batch has no {name!r} for its items. Pass the batch that `collate` made, and "
            f"list {name!r} if the loader is given `columns=`."
        )
    values: Sequence[Any] = batch[name]
    return values


def through(cover: Tensor) -> Touched:
    """`cover` is [items, primitives, units], and true where a primitive touches a unit."""
    return lambda flags: (cover & flags[..., None]).any(1)


def _checked(mask: Flags, like: Tensor, lengths: Tensor | None, modality: str) -> Tensor:
    flags = torch.as_tensor(mask, device=like.device).as_subclass(Tensor)
    fits = flags.shape == like.shape and flags.dtype == torch.bool
    if fits and lengths is not None and isinstance(mask, StoredMask):
        fits = mask.lengths == lengths.tolist()
    if not fits:
        raise ValueError(
            f"The {modality} mask, of shape {tuple(flags.shape)}, does not have a flag for each of "
            f"these items' {'words' if modality == 'words' else 'boxes or clips'}, of shape "
            f"{tuple(like.shape)}. Pass the masks of the same batch, and convert them only once."
        )
    return flags
