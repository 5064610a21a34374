"""The items of a batch, on their way from a dataset to a DataLoader's `collate_fn`."""

from collections import UserList
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

from primtrain.data.layers import Item


class UnreadItems(UserList[Item]):
    """A list of plain dicts, which are read when it is first used.

    Until then, nobody can have changed them, so `collate` can read their batch and never make them.
    """

    _read_items: Callable[[], list[Item]]
    read_batch: Callable[[], dict[str, Any]]

    @classmethod
    def of(
        cls, read_items: Callable[[], list[Item]], read_batch: Callable[[], dict[str, Any]]
    ) -> Self:
        self = cls.__new__(cls)
        self._read_items, self.read_batch = read_items, read_batch
        return self

    @cached_property
    def data(self) -> list[Item]:  # type: ignore[override]
        return self._read_items()

    @property
    def is_untouched(self) -> bool:
        return "data" not in vars(self)

    def __copy__(self) -> list[Item]:  # type: ignore[override]
        return list(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self.data,)
