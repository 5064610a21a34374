"""The masks of a batch, as tensors that a DataLoader can pin and a trainer can move."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from primschema import Masks
from primschema.masks import ModalityMasks

_COPIES = {Tensor.to, Tensor.cpu, Tensor.cuda, Tensor.pin_memory, Tensor.clone, Tensor.detach}


class StoredMask(Tensor):
    """A mask over stored words, regions or clips, which knows how many of them each item has.

    `apply_mask` needs these lengths to tell padding from word pieces. Like torchvision's tensor
    types, it stays itself when it is moved or copied. Any other operation gives a plain tensor.
    """

    lengths: list[int]

    @classmethod
    def of(cls, flags: ArrayLike | Tensor, lengths: list[int]) -> Self:
        mask = torch.as_tensor(flags).as_subclass(cls)
        mask.lengths = lengths
        return mask

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            result = func(*args, **kwargs or {})
            if func in _COPIES and isinstance(args[0], cls):
                return cls.of(result, args[0].lengths)
        return result

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.clone()


# torch.load refuses a type that it has not been told of, so a saved batch would not load.
torch.serialization.add_safe_globals([StoredMask])


class _Rebuildable(tuple[Any, ...]):
    """Hugging Face's Trainer moves a tuple to its device with `type(value)(iterable)`."""

    __slots__ = ()

    def __new__(cls, *fields: Any, **named: Any) -> Self:
        if len(fields) == 1 and not named:
            fields = tuple(fields[0])
        return super().__new__(cls, *fields, **named)


class _Hidden(NamedTuple):
    equivariant: Tensor
    invariant: Tensor


class Hidden(_Rebuildable, _Hidden):
    """Two boolean tensors [items, ...], true where that sample masks a part of the input."""

    __slots__ = ()

    @classmethod
    def from_arrays(cls, masks: ModalityMasks) -> Self:
        real, samples = masks.high | masks.low, (masks.equivariant, masks.invariant)
        if any(each.shape != real.shape for each in samples):  # A user cropped or shifted them.
            return cls(*map(torch.as_tensor, samples))
        lengths = real.sum(axis=1).tolist()
        return cls(*(StoredMask.of(each, lengths) for each in samples))


class _BatchMasks(NamedTuple):
    words: Hidden
    visual: Hidden
    u: Tensor


class BatchMasks(_Rebuildable, _BatchMasks):
    """A batch's effect masks, as tensors.

    Attributes:
        words: The `equivariant` and `invariant` masks of the text.
        visual: The same two masks of the image or video.
        u: [items]: the share of its high set's effect that the equivariant sample masks.
    """

    __slots__ = ()

    @classmethod
    def from_arrays(cls, masks: Masks) -> Self:
        """Convert what `primschema.draw_masks` returns."""
        words, visual = Hidden.from_arrays(masks.words), Hidden.from_arrays(masks.visual)
        return cls(words, visual, torch.as_tensor(masks.u))
