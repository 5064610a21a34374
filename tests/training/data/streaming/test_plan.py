"""Properties of a streamed epoch's order, for any shards."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from primtrain.data.shuffling import cut_batches
from primtrain.data.streaming.plan import StreamPlan
from primtrain.loop.ranks import Ranks

SHARDS = st.lists(st.lists(st.integers(1, 6), max_size=25), max_size=12)
"""Each shard, as the number of items in each of its samples."""
seeded = settings(derandomize=True, max_examples=150, deadline=None)


def planned(shards, size, buffer, seed=0, epoch=0):
    """The plan, and its windows with `rows` counted over the whole split."""
    plan = StreamPlan(list(map(sum, shards)), list(map(len, shards)), size, buffer, seed)
    firsts, windows = np.cumsum([0, *map(sum, shards)]), []
    for group in plan.groups(epoch):
        rows = np.concatenate([np.arange(firsts[n], firsts[n + 1]) for n in group.shards])
        samples = [np.repeat(np.arange(len(shards[n])), shards[n]) for n in group.shards]
        windows += [w._replace(rows=rows[w.rows]) for w in plan.windows(epoch, group, samples)]
    return plan, windows


def order_of(windows):
    return [row for window in windows for row in window.rows.tolist()]


def samples_of(shards):
    counts = [count for shard in shards for count in shard]
    return np.repeat(np.arange(len(counts)), counts)


@seeded
@given(SHARDS, st.integers(1, 40), st.integers(1, 60), st.integers(0, 9), st.integers(1, 9))
def test_ranks_share_the_same_batches_of_every_item_once(shards, size, buffer, seed, ranks):
    plan, windows = planned(shards, size, buffer, seed)
    order = order_of(windows)
    assert sorted(order) == list(range(sum(map(sum, shards))))
    for rank in range(ranks):
        parts = [[] for _ in plan.sizes]
        for window in windows:
            start, stop = plan.share(window.steps, Ranks(rank, ranks))
            own = (start <= window.places) & (window.places < stop)
            for row, step in zip(window.rows[own], window.steps[own], strict=True):
                parts[step].append(row)
        batches = cut_batches(np.array(order), size)
        assert parts == [np.array_split(batch, ranks)[rank].tolist() for batch in batches]


@seeded
@given(SHARDS, st.integers(1, 40), st.integers(1, 60), st.none() | st.integers(0, 9))
def test_a_sample_is_in_one_window_of_about_the_buffer(shards, size, buffer, seed):
    _, windows = planned(shards, size, buffer, seed)
    held = [len(set(samples_of(shards)[window.rows])) for window in windows]
    assert sum(held) == sum(map(len, shards))
    assert max(held, default=0) <= buffer + len(shards)
    assert seed is not None or order_of(windows) == sorted(order_of(windows))


def test_the_order_depends_on_the_seed_and_the_epoch_and_never_changes():
    shards = [[2, 1, 3] * 5, [1] * 9, [4] * 2]
    orders = [order_of(planned(shards, 8, 16, *key)[1]) for key in [(0, 0), (0, 1), (1, 0)]]
    assert len(set(map(tuple, orders))) == 3
    # An unfinished run resumes in this order, so it is part of the run format.
    assert orders[0][:12] == [34, 44, 46, 8, 11, 14, 16, 32, 33, 45, 18, 6]


@pytest.mark.parametrize(("ranks", "workers"), [(1, 2), (2, 2), (3, 4), (8, 8)])
def test_few_samples_are_read_twice(ranks, workers):
    shards = np.random.default_rng(0).integers(1, 10, (8, 1000)).tolist()
    plan, windows = planned(shards, 64, 1024)
    samples, reads = samples_of(shards), 0
    for window in windows:
        starts = [plan.share(window.steps, Ranks(rank, ranks))[0] for rank in range(ranks)]
        rank = sum(start <= window.places for start in starts)
        reads += len(set(zip(samples[window.rows], rank, window.steps % workers, strict=True)))
    assert reads < 1.1 * 8000


def test_a_batch_mixes_shards_and_seldom_repeats_a_sample():
    shards = [[5] * 1000] * 8
    batches = cut_batches(samples_of(shards)[order_of(planned(shards, 64, 1024)[1])], 64)
    assert np.mean([len(set(batch)) for batch in batches]) > 58
    assert np.mean([len(set(batch // 1000)) for batch in batches]) > 3.9
