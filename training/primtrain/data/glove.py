"""Word vectors from a GloVe text file: on each line a word, then its numbers."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from primschema import PrimError
from primtrain.data.vocabulary import SPECIAL_TOKENS, Vocabulary


class Glove(NamedTuple):
    vocabulary: Vocabulary
    vectors: Tensor
    """[tokens, dimensions]; zero for the special tokens, and so for masked words."""

    @classmethod
    def read(cls, path: Path, wanted: Collection[str]) -> Self:
        """Read the vectors of the `wanted` words. A word that the file lacks is left out."""
        found: dict[str, Tensor] = {}
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            dimensions = len(file.readline().split()) - 1
            file.seek(0)
            last = ""
            for number, line in enumerate(file, 1):
                last = last if line.isspace() else line
                word, _, rest = line.partition(" ")
                # Extra fields mean a word with spaces in it. The largest GloVe file has some.
                if word in wanted and len(fields := rest.split()) <= dimensions:
                    found[word] = _vector(fields, dimensions, f"Line {number} of {path}")
        # In a truncated file, all the later words would silently become unknown.
        if last and len(last.split()) <= dimensions:
            raise PrimError(f"{path} ends in the middle of a vector. Download the file again.")
        if not found:
            raise PrimError(
                f"{path} has a vector for none of the dataset's words. Give `glove=` an unzipped "
                "text file such as glove.6B.300d.txt, with no header line."
            )
        words = sorted(found)
        special = [torch.zeros(dimensions)] * len(SPECIAL_TOKENS)
        vectors = torch.stack([*special, *(found[word] for word in words)])
        return cls(Vocabulary([*SPECIAL_TOKENS, *words]), vectors)


def _vector(fields: list[str], dimensions: int, where: str) -> Tensor:
    fault = PrimError(f"{where} is not a word and {dimensions} numbers. Download the file again.")
    try:
        vector = np.array(fields, np.float32)
    except ValueError:
        raise fault from None
    if not 0 < len(vector) == dimensions or not np.isfinite(vector).all():
        raise fault
    return torch.from_numpy(vector)
