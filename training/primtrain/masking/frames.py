"""Carry clip masks onto frames that were sampled at other times than the clips."""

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

# A video's file often runs a little longer than its annotated duration.
_LONGEST_OVERRUN = 1.25


@overload
def clips_to_frames(
    masks: EffectMasks, batch: Batch, times: ArrayLike | Tensor, *, overlap: Overlap | None = None
) -> BatchMasks: ...
@overload
def clips_to_frames(
    masks: Flags, batch: Batch, times: ArrayLike | Tensor, *, overlap: Overlap | None = None
) -> Tensor: ...
def clips_to_frames(
    masks: EffectMasks | Flags,
    batch: Batch,
    times: ArrayLike | Tensor,
    *,
    overlap: Overlap | None = None,
) -> BatchMasks | Tensor:
    """Carry clip masks onto frames, or onto resampled clips, by their times.

    A frames layer has one frame for each clip, so its frames take the masks as they are.

    Args:
        masks: A batch's `epoch_masks`, or a single mask [items, clips].
        batch: The batch, with its `duration`, `clip_starts` and `clip_ends`.
        times: [items, frames]: the time of each frame in seconds, or -1 for padding.
        overlap: Whether to "hide" or "keep" a frame that lies in a masked clip and in a kept one.
            By default, the invariant sample keeps it, and any other mask hides it.

    Returns:
        What was given, with visual masks of shape [items, frames].
    """
    seconds = torch.as_tensor(times, dtype=torch.float32)
    starts, ends, present = (
        each.to(seconds.device) for each in spans(batch, "clip_starts", "clip_ends")
    )
    durations = torch.as_tensor(column(batch, "duration"), device=seconds.device)
    if seconds.ndim != 2 or len(seconds) != len(starts):
        raise ValueError(
            f"The times have the shape {tuple(seconds.shape)}, and not [{len(starts)}, frames]."
        )
    if (seconds > durations[:, None] * _LONGEST_OVERRUN + 1).any():
        raise ValueError("A frame lies long after its video's end. Give the times in seconds.")
    # A clip holds its start and not its end. The last also holds whatever follows it.
    ends = ends.masked_fill(ends == ends.amax(1, keepdim=True), torch.inf)
    cover = (starts[..., None] <= seconds[:, None]) & (seconds[:, None] < ends[..., None])
    return carry(masks, "visual", through(cover), present, overlap, present.sum(1))
