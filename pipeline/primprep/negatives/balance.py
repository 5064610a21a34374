"""Choose the negatives to evaluate on, so that no blind baseline beats chance.

This follows SugarCrepe's adversarial refinement. Each baseline prefers the true text by some
margin. A negative is kept only with another whose margins are about the same, but reversed.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from primschema.negatives import BlindBaselines
from primschema.tables import NEGATIVE

_GRADES = 3


def mark_evaluation(
    texts: pa.Table, baselines: BlindBaselines, size: int, per_kind: int, seed: int
) -> pa.Table:
    """Mark a balanced set of a split's negatives, and keep `per_kind` of a kind for each text.

    The set has at most `size` negatives of each kind and novelty.
    """
    random = np.random.default_rng(seed % 2**64)
    lists = texts["negatives"].combine_chunks()
    negatives, owners = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    true = baselines.scores(texts["text"].to_pylist())
    false = baselines.scores(negatives.field("text").to_pylist())
    margins = np.stack([true[name][owners] - false[name] for name in true], axis=1)
    kinds, novelties = (
        negatives.field(name).fill_null("").dictionary_encode().indices.to_numpy()
        for name in ("kind", "novelty")
    )

    chosen = np.zeros(len(negatives), bool)
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        # Seen and novel pairs are scored apart, so each must be balanced by itself.
        cells = np.column_stack([novelties[rows], _grades(margins[rows])])
        pairs = rows[random.permutation(_matched(cells.tolist(), owners[rows].tolist(), random))]
        for novelty in np.unique(novelties[rows]):
            chosen[pairs[novelties[pairs[:, 0]] == novelty][: size // 2]] = True

    kept = _first_of_each(owners * len(negatives) + kinds, chosen, per_kind)
    fields = {field.name: negatives.field(field.name) for field in NEGATIVE}
    marked = pa.table(fields | {"evaluation": chosen}).filter(kept).to_struct_array()
    offsets = np.searchsorted(owners[kept], np.arange(len(texts) + 1))
    lists = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), marked.combine_chunks())
    return texts.drop_columns("negatives").append_column("negatives", lists)


def _grades(margins: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each margin's sign, times the rank of its size among the others', from 1 to `_GRADES`."""
    grades = np.sign(margins).astype(np.int64)
    for column, sizes in enumerate(np.abs(margins).T):
        if sizes.any():
            cuts = np.quantile(sizes[sizes > 0], np.arange(1, _GRADES) / _GRADES)
            grades[:, column] *= 1 + np.searchsorted(cuts, sizes)
    return grades


def _matched(
    cells: Sequence[Sequence[int]], owners: Sequence[int], random: np.random.Generator
) -> NDArray[np.int64]:
    """Pairs of rows from a cell and its mirror image. No owner has more than one row in them.

    A cell is a stratum followed by grades. Its mirror image has the opposite grades.
    """
    rows_in: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
    for row in random.permutation(len(cells)).tolist():
        rows_in[tuple(cells[row])].append(row)
    used = set[int]()

    def take(rows: list[int]) -> int | None:
        while rows:
            if owners[row := rows.pop()] not in used:
                used.add(owners[row])
                return row
        return None

    # Every scarce side goes first, so that its texts are not spent where there are plenty.
    waiting = []
    for cell, rows in sorted(rows_in.items()):
        mirror = (cell[0], *(-grade for grade in cell[1:]))
        if cell >= mirror and mirror in rows_in:
            few, many = sorted([rows, rows_in[mirror]], key=len)
            takes = len(few) // 2 if few is many else len(few)
            waiting += [(row, many) for _ in range(takes) if (row := take(few)) is not None]
    pairs = [(first, take(many)) for first, many in waiting]
    return np.array([pair for pair in pairs if None not in pair], np.int64).reshape(-1, 2)


def _first_of_each(
    groups: NDArray[np.int64], chosen: NDArray[np.bool_], count: int
) -> NDArray[np.bool_]:
    """A mask of each group's first rows. A chosen row counts as its first."""
    order = np.lexsort((~chosen, groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    kept = np.zeros(len(order), bool)
    kept[order] = ranks < count
    return kept
