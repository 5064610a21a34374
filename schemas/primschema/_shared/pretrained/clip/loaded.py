"""A loaded CLIP-like model, which looks the same whichever library built it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor

_LENGTH_STEP = 4


@dataclass(frozen=True)
class LoadedClip:
    model: Any
    """A module with `encode_image`, for pixels, and `encode_text`, for rows of tokens."""
    width: int
    preprocess: "Callable[[Image], Tensor]"
    preprocessing: Any
    """Its settings: open_clip's `preprocess_cfg`, or the image processor of transformers."""
    keeps_centre: bool
    """Whether `preprocess` cuts the ends off a long picture."""
    tokenize: "Callable[[list[str]], Tensor]"
    """[texts, context_length], cut or padded."""
    count_tokens: Callable[[str], int]
    context_length: int
    ignores_padding: bool
    """Whether padding can be cut off. SigLIP attends to it, and pools at its last position."""

    def too_long(self, texts: Sequence[str]) -> list[str]:
        """The texts whose ends the model does not read."""
        return [text for text in texts if self.count_tokens(text) > self.context_length]

    def tokens_by_length(
        self, texts: Sequence[str], counts: Sequence[int] = ()
    ) -> "Iterator[tuple[list[int], Tensor]]":
        """Groups of texts, as their positions and their tokens, with no more padding than needed.

        Each text is padded by its own length, so that other texts cannot change how it is rounded.
        A caller that has already counted the texts' tokens gives them as `counts`.
        """
        limit = self.context_length
        by_length: defaultdict[int, list[int]] = defaultdict(list)
        for index, length in enumerate(counts or map(self.count_tokens, texts)):
            needed = length + -length % _LENGTH_STEP if self.ignores_padding else limit
            by_length[min(needed, limit)].append(index)
        for length, indices in by_length.items():
            yield indices, self.tokenize([texts[index] for index in indices])[:, :length]
