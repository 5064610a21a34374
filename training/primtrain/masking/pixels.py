"""Carry region masks onto a picture's pixels or patches, by the regions' boxes."""

from typing import overload

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from primtrain.masking.batch_masks import BatchMasks, Hidden
from primtrain.masking.carrying import EffectMasks, Flags, Overlap, carry

Size = int | tuple[int, ...]
"""A height and a width, such as `pixels.shape[-2:]`, or one number for both."""

# Some corpora end a box at its last pixel, and others just after it.
_SLACK = 1


@overload
def regions_to_pixels(
    masks: EffectMasks, boxes: ArrayLike | Tensor, size: Size, *, overlap: Overlap | None = None
) -> BatchMasks: ...
@overload
def regions_to_pixels(
    masks: Flags, boxes: ArrayLike | Tensor, size: Size, *, overlap: Overlap | None = None
) -> Tensor: ...
def regions_to_pixels(
    masks: EffectMasks | Flags,
    boxes: ArrayLike | Tensor,
    size: Size,
    *,
    overlap: Overlap | None = None,
) -> BatchMasks | Tensor:
    """Carry region masks onto pixels. Every pixel that a masked box touches is masked.

    Args:
        masks: A batch's `epoch_masks`, or a single mask [items, regions].
        boxes: [items, regions, 4]: x1, y1, x2, y2 in the pixels that the model gets. These are the
            batch's `image_boxes`, or what `transform_boxes` makes of them.
        size: The height and width of the pictures that the model gets.
        overlap: Whether to "hide" or "keep" what a masked box shares with a kept one. By default,
            the invariant sample keeps it, and any other mask hides it. A kept box that is the
            whole picture is ignored, or nothing could be masked.

    Returns:
        What was given, with visual masks of shape [items, 1, height, width].
    """
    carried = _onto_grid(masks, boxes, _pair(size), (1, 1), overlap)
    return _reshaped(carried, 1, *_pair(size))


@overload
def regions_to_patches(
    masks: EffectMasks,
    boxes: ArrayLike | Tensor,
    size: Size,
    patch: Size,
    *,
    overlap: Overlap | None = None,
) -> BatchMasks: ...
@overload
def regions_to_patches(
    masks: Flags,
    boxes: ArrayLike | Tensor,
    size: Size,
    patch: Size,
    *,
    overlap: Overlap | None = None,
) -> Tensor: ...
def regions_to_patches(
    masks: EffectMasks | Flags,
    boxes: ArrayLike | Tensor,
    size: Size,
    patch: Size,
    *,
    overlap: Overlap | None = None,
) -> BatchMasks | Tensor:
    """Carry region masks onto patches. Every patch that a masked box touches is masked.

    `patch` is the height and width of a patch. As in a vision transformer, pixels that do not fill
    a last patch are left out. The other arguments are those of `regions_to_pixels`.

    Returns:
        What was given, with visual masks of shape [items, patches]. The patches go row by row,
        with no class token.
    """
    return _reshaped(_onto_grid(masks, boxes, _pair(size), _pair(patch), overlap), -1)


def transform_boxes(
    boxes: ArrayLike | Tensor,
    sizes: ArrayLike | Tensor,
    *,
    resize: Size | None = None,
    crop: Size | None = None,
) -> Tensor:
    """Move boxes as torchvision's `Resize(resize)` and then `CenterCrop(crop)` move their pictures.

    Args:
        boxes: [items, regions, 4]: the batch's `image_boxes`.
        sizes: [items, 2]: the batch's `image_size`, which is each picture's width and height.
        resize: The new length of the shorter side, or a new height and width.
        crop: The height and width of the centre crop, or one number for both.

    Returns:
        The boxes, cut to the new picture. A box that lies outside it becomes empty.
    """
    corners = _checked_boxes(boxes)
    old = torch.as_tensor(sizes, dtype=torch.float64)
    if old.shape != (len(corners), 2) or (old < 1).any():
        raise ValueError("`sizes` must hold each item's width and height: pass `image_size`.")
    if (corners > old.repeat(1, 2)[:, None].to(corners) + _SLACK).any():
        raise ValueError(
            "The boxes reach outside pictures of these `sizes`. Pass the batch's `image_boxes` and "
            "`image_size`. Its `boxes` are in the pixels of the original files."
        )
    if isinstance(resize, int):
        new = (resize * old / old.amin(1, keepdim=True)).floor()
    else:
        new = old if resize is None else old.new_tensor(_pair(resize)[::-1]).expand_as(old)
    frame = new if crop is None else old.new_tensor(_pair(crop)[::-1]).expand_as(old)
    # torchvision rounds half a pixel to even when it crops, and down when it pads.
    margin = torch.where(new >= frame, ((new - frame) / 2).round(), ((new - frame) / 2).trunc())
    old, new, margin, frame = (
        each.repeat(1, 2)[:, None].to(corners) for each in (old, new, margin, frame)
    )
    return (corners * new / old - margin).clamp(min=0).minimum(frame)


def _onto_grid(
    masks: EffectMasks | Flags,
    boxes: ArrayLike | Tensor,
    size: tuple[int, int],
    cell: tuple[int, int],
    overlap: Overlap | None,
) -> BatchMasks | Tensor:
    """Masks of shape [items, rows of cells, columns of cells]."""
    corners = _checked_boxes(boxes)
    frame = corners.new_tensor(size[::-1])
    if (corners > frame.repeat(2) + _SLACK).any() or _are_fractions(corners):
        raise ValueError(
            f"The boxes are not in the pixels of a picture {size[0]} high and {size[1]} wide. If "
            "the pictures were resized or cropped, move the boxes with `primtrain.transform_boxes`."
        )
    x1, y1, x2, y2 = corners.unbind(-1)
    rows, columns = _crossed(y1, y2, size[0], cell[0]), _crossed(x1, x2, size[1], cell[1])
    whole = ((corners[..., :2] <= _SLACK) & (corners[..., 2:] >= frame - _SLACK)).all(-1)

    def touched(flags: Tensor) -> Tensor:
        # A product counts the boxes on each cell without drawing each box by itself.
        return (rows * flags[..., None]).mT @ columns > 0

    return carry(masks, "visual", touched, ~whole, overlap)


def _are_fractions(corners: Tensor) -> bool:
    return bool(corners.any() and (corners <= 1).all())


def _crossed(starts: Tensor, ends: Tensor, length: int, step: int) -> Tensor:
    """[items, regions, cells]: 1 where a box has a part in a cell of one axis."""
    edges = torch.arange(length // step, device=starts.device) * step
    return (starts[..., None].maximum(edges) < ends[..., None].minimum(edges + step)).float()


def _reshaped(masks: BatchMasks | Tensor, *shape: int) -> BatchMasks | Tensor:
    if isinstance(masks, Tensor):
        return masks.reshape(len(masks), *shape)
    return masks._replace(visual=Hidden(*(_reshaped(each, *shape) for each in masks.visual)))


def _checked_boxes(boxes: ArrayLike | Tensor) -> Tensor:
    corners = torch.as_tensor(boxes, dtype=torch.float32).as_subclass(Tensor)
    if corners.ndim != 3 or corners.shape[2] != 4:
        raise ValueError(
            f"The boxes have the shape {tuple(corners.shape)}, and not [items, regions, 4]."
        )
    return corners


def _pair(size: Size) -> tuple[int, int]:
    sides = (size, size) if isinstance(size, int) else tuple(size)
    if len(sides) != 2 or min(sides) < 1:
        raise ValueError(f"A size is a height and a width of at least 1, and not {size}.")
    return sides[0], sides[1]
