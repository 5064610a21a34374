"""Check that a model's input has one position for each word, region or clip of a mask.

Only the values can tell. What follows an item's last word or row must be padding, and padding is
one value throughout a batch, whichever value that is.
"""

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor

_WORD_REMEDY = (
    "A word mask needs one id for each of an item's stored `words`, padded on the right. For a "
    "tokenizer's ids, convert the masks with `primtrain.words_to_pieces(masks, batch, offsets)`."
)
_ROW_REMEDY = (
    "A mask needs one row for each of an item's stored regions, clips or words, padded on the "
    "right. For pixels, patches, resampled frames or word pieces, convert the masks with "
    "primtrain's `regions_to_pixels`, `regions_to_patches`, `clips_to_frames` or `words_to_pieces`."
)
_OPT_OUT = "If the input is right as it is, pass `check=False`."


def check_shape(values: Tensor, mask: Tensor) -> None:
    if mask.ndim > 2:
        fits = mask.ndim == values.ndim and mask.shape[2:] == values.shape[2:]
        if not fits or len(mask) != len(values) or mask.shape[1] not in (1, values.shape[1]):
            raise ValueError(
                f"{_misfit(values, mask)} Pixels must be [items, channels, height, width], and "
                "`regions_to_pixels` must be given that height and width."
            )
    elif len(mask) != len(values):
        raise ValueError(f"{_misfit(values, mask)} Use the masks of the same batch.")
    elif mask.shape[1] > values.shape[1]:
        raise ValueError(
            f"{_misfit(values, mask)} {_remedy(values)} Or mask the stored words and rows, then "
            "crop or resample."
        )


def check_padding(values: Tensor, width: int, lengths: Sequence[int] | None) -> None:
    """Raise if the values do not line up with a mask of this width. Warn if they may not."""
    ends = torch.as_tensor([width] * len(values) if lengths is None else lengths)
    if ends.shape != (len(values),) or (ends > width).any():
        raise ValueError(f"`lengths=` must hold a number of at most {width} for each item.")
    # How far each position lies past its item's end: 0 is the first position of padding.
    past = (torch.arange(values.shape[1]) - ends[:, None]).to(values.device)
    if _are_ids(values):
        _check_ids(values, past, exact=lengths is not None)
    else:
        _check_rows(values.detach(), past, width)


def _check_ids(ids: Tensor, past: Tensor, exact: bool) -> None:
    padding = ids[past >= 0]
    if not _all_equal(padding):
        one_more = _all_equal(ids[past == 0]) and _all_equal(ids[past > 0])
        if not one_more or _all_equal(ids[:, 0]):
            raise ValueError(
                "These ids are not one for each word: more than padding follows an item's words. "
                f"Word pieces, a start token or padding on the left cause this. {_WORD_REMEDY}"
            )
        _warn(
            "Each item has one id more than it has words. The right ids are masked only if it is "
            f"an end token. {_WORD_REMEDY}"
        )
    elif exact and len(padding):
        # A vocabulary may give unknown words the pad id. It then turns up before other words too.
        padded = ids == padding[0]
        if (padded & (past == -1)).any() and not (padded[:, :-1] & ~padded[:, 1:]).any():
            _warn(
                "An item's last word has the pad id, so it may have fewer ids than words. The "
                f"wrong ids would then be masked. {_WORD_REMEDY}"
            )


def _check_rows(rows: Tensor, past: Tensor, width: int) -> None:
    """Noise or an encoder can make padded rows differ, so only extra rows are an error."""
    if _all_equal(rows[past >= 0]):
        return
    extra = rows[:, width:]
    # Position embeddings make the extra rows differ from each other, but not between items.
    if not _all_equal(extra if len(extra) > 1 else extra[0]):
        raise ValueError(
            f"Values of shape {tuple(rows.shape)} have more than padding beyond the mask's "
            f"{width} rows. {_ROW_REMEDY} {_OPT_OUT}"
        )
    _warn(
        "The rows after an item's last are not plain padding. If they were resampled, or are "
        f"pixels or patches, the wrong ones are masked. {_ROW_REMEDY}"
    )


def _all_equal(values: Tensor) -> bool:
    """Whether all that lies along the first axis is the same, but for rounding."""
    if bool((values == values[:1]).all()):
        return True
    if not values.is_floating_point():
        return False
    tolerance = max(1e-4, 4 * torch.finfo(values.dtype).eps)
    return torch.allclose(values, values[:1], rtol=tolerance, atol=tolerance, equal_nan=True)


def _are_ids(values: Tensor) -> bool:
    return values.ndim == 2 and not values.is_floating_point()


def _remedy(values: Tensor) -> str:
    return _WORD_REMEDY if _are_ids(values) else _ROW_REMEDY


def _misfit(values: Tensor, mask: Tensor) -> str:
    return (
        f"A mask of shape {tuple(mask.shape)} does not fit values of shape {tuple(values.shape)}."
    )


def _warn(message: str) -> None:
    warnings.warn(f"{message} {_OPT_OUT}", stacklevel=5)
