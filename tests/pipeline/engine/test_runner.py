from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primprep.engine.arrays import MatrixReader, matrix_columns
from primprep.engine.backend import Backend
from primprep.engine.cluster import Cluster
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage, partition
from primschema import PrimError
from primschema.manifest import ModelRecord


def multiply(rows, factor):
    return pa.table({"product": [row * factor for row in rows]})


def stage_with(factor, **record):
    model = ModelRecord(name="times", weights_sha256=str(factor), **record)
    return Stage("times", 1, multiply, str, 8, Backend(model, lambda device: factor))


@pytest.fixture
def run(scheduler, tmp_path):
    def run(stage, rows):
        with Cluster(scheduler=scheduler) as cluster:
            engine = Engine(cluster, tmp_path)
            results = engine.run(stage, rows)
        return [row["product"] for row in results.read(rows, "product")], engine.reports[0]

    return run


@given(st.lists(st.text(), unique=True), st.integers(1, 9))
def test_partitions_keep_every_key_in_order_and_are_bounded(keys, size):
    runs = list(partition(keys, size))
    assert [key for run in runs for key in run] == keys
    assert all(0 < len(run) <= 2 * size for run in runs)


def test_equal_rows_are_computed_once_with_one_model_load(run):
    rows = [*range(100), *range(100)]
    products, report = run(stage_with(3), rows)
    assert products == [3 * row for row in rows]
    assert (report.rows, report.model_loads, report.reason) == (100, 1, "nothing cached yet")


def test_an_unchanged_rerun_starts_no_cluster(run, tmp_path):
    run(stage_with(3), range(50))
    engine = Engine(None, tmp_path)
    results = engine.run(stage_with(3), range(50))
    assert list(results.read([7], "product")) == [{"product": 21}]
    assert engine.reports[0].model_loads == engine.reports[0].computed_partitions == 0


def test_a_new_row_leaves_the_other_partitions_cached(run):
    run(stage_with(3), range(1, 200))
    products, report = run(stage_with(3), range(200))
    assert products == [3 * row for row in range(200)]
    assert report.computed_partitions <= 2 < report.reused_partitions


@pytest.mark.parametrize(
    ("changed", "factor", "reason"),
    [
        (stage_with(4), 4, "changed weights"),
        (stage_with(3, precision="bf16"), 3, "changed precision"),
        (stage_with(3, options={"side": 1}), 3, "changed options"),
        (replace(stage_with(3), version=2), 3, "changed stage version"),
    ],
)
def test_a_changed_recipe_reruns_and_says_why(run, changed, factor, reason):
    run(stage_with(3), range(20))
    products, report = run(changed, range(20))
    assert products == [factor * row for row in range(20)]
    assert (report.reused_partitions, report.reason) == (0, reason)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:99] + b"?" + data[100:]])
def test_a_damaged_entry_is_computed_again(run, tmp_path, damage):
    expected, _ = run(stage_with(3), range(50))
    entry = next(tmp_path.rglob("*.arrow"))
    entry.write_bytes(damage(entry.read_bytes()))
    products, report = run(stage_with(3), range(50))
    assert products == expected
    assert (report.computed_partitions, report.reason) == (1, "damaged cache entries")


def test_a_stage_cannot_lose_a_row(run):
    lossy = replace(stage_with(3), compute=lambda rows, factor: multiply(rows[1:], factor))
    with pytest.raises(RuntimeError, match="results for"):
        run(lossy, range(4))


def test_a_worker_with_other_libraries_is_refused(run):
    with pytest.raises(PrimError, match="A worker has numpy"):
        run(stage_with(3, libraries={"numpy": "0.1"}), range(4))


def test_matrices_of_any_height_survive_the_cache(scheduler, tmp_path):
    def matrix(rows):
        return np.arange(rows * 3, dtype=np.float16).reshape(rows, 3) + rows

    def compute(rows, _):
        return pa.table(matrix_columns([matrix(row) for row in rows]))

    with Cluster(scheduler=scheduler) as cluster:
        results = Engine(cluster, tmp_path).run(Stage("m", 1, compute, str, 50), [2, 0, 5])
    for rows in (2, 0, 5):
        np.testing.assert_array_equal(MatrixReader()(results.address(rows)), matrix(rows))
