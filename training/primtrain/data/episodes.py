"""A dataset's episodes, as rows of its training items."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from primschema import Dataset, DatasetError
from primschema.hashing import digest
from primtrain.data.masks import PAIR_MASKS
from primtrain.data.pair_batches import PairRequest

# In the order of PAIR_MASKS: each list hides the modifier, the noun, or both.
_LISTS = ("support_modifier", "support_noun", "query")


@dataclass(frozen=True)
class Episodes:
    rows: NDArray[np.intp]
    """[episodes, 3, shots]: the two halves of the support set, then the query set."""
    digest: str
    """The digest of the item ids in `rows`. Runs store it, so it cannot change."""

    @classmethod
    def read(cls, dataset: Dataset, train_ids: pa.ChunkedArray, count: int, shots: int) -> Self:
        """Read the first `count` episodes, and the first `shots` items of each of their lists.

        Both are stored in random order, so this is a random sample.
        """
        table = dataset.episodes().slice(0, count)
        lists = (pc.list_flatten(pc.list_slice(table[name], 0, shots)) for name in _LISTS)
        ids = pa.concat_arrays([entries.combine_chunks() for entries in lists])
        rows = pc.index_in(ids, train_ids.combine_chunks())
        if len(rows) != len(_LISTS) * count * shots or rows.null_count:
            raise DatasetError(
                f"The episodes of {dataset.root} are fewer or shorter than its manifest says, or "
                "name items outside train. Draw them again with `primprep episodes`."
            )
        by_list = np.asarray(rows, np.intp).reshape(len(_LISTS), count, shots)
        return cls(by_list.swapaxes(0, 1), digest([count, shots, ids.to_pylist()]))

    def __len__(self) -> int:
        return len(self.rows)

    def support(self, episode: int) -> PairRequest:
        return self._request(np.s_[episode, :2])

    def query(self, episode: int) -> PairRequest:
        return self._request(np.s_[episode, 2:])

    def everything(self) -> PairRequest:
        """All the items of all the episodes, repeats included, masked as the episodes are."""
        return self._request(np.s_[:, :])

    def _request(self, part: tuple[int | slice, slice]) -> PairRequest:
        targets = np.broadcast_to(PAIR_MASKS[:, None], (*self.rows.shape, 2))
        return PairRequest(self.rows[part].flatten(), targets[part].reshape(-1, 2).copy())
