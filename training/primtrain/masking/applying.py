"""Fill the masked parts of a model's input."""

from collections.abc import Sequence

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional as F

from primtrain.masking.batch_masks import StoredMask
from primtrain.masking.checks import check_padding, check_shape


def apply_mask(
    values: Tensor,
    mask: ArrayLike | Tensor,
    fill: float = 0,
    *,
    lengths: Sequence[int] | None = None,
    check: bool = True,
) -> Tensor:
    """A copy of token ids, features or pixels, filled where `mask` is set.

    Args:
        values: Ids [items, words], features [items, rows, ...] or pixels [items, channels, height,
            width]. Ids and features may have more padding on the right than the mask has.
        mask: A mask of a batch's `epoch_masks`, of `primschema.draw_masks`, or of a function that
            carries masks onto a model's input, such as `words_to_pieces`.
        fill: What a masked value becomes.
        lengths: Each item's number of words or rows, for the check. The masks in `epoch_masks`
            know them. Without them, only the values beyond the mask's width are checked.
        check: Check that nothing but padding follows each item's words or rows.

    Raises:
        ValueError: The values are not one for each word or row that the mask indexes.
    """
    if lengths is None and isinstance(mask, StoredMask):
        lengths = mask.lengths
    hidden = torch.as_tensor(mask, device=values.device).as_subclass(Tensor)
    check_shape(values, hidden)
    if hidden.ndim == 2:
        if check:
            check_padding(values, hidden.shape[1], lengths)
        hidden = F.pad(hidden, (0, values.shape[1] - hidden.shape[1]))
        hidden = hidden.view(*hidden.shape, *[1] * (values.ndim - 2))
    return values.masked_fill(hidden, fill)
