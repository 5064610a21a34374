import os
import time

import pyarrow as pa
import pytest

from primprep.engine.backend import Backend
from primprep.engine.cache_upkeep import list_cache, prune_cache
from primprep.engine.cluster import Cluster
from primprep.engine.runner import Engine
from primprep.engine.stage import Stage
from primschema import PrimError
from primschema.manifest import ModelRecord


def copy(rows, _):
    return pa.table({"row": rows})


MODEL = Backend(ModelRecord(name="tiny", weights_sha256="0"), lambda device: None)
PLAIN, MODELLED = Stage("plain", 1, copy, str, 8), Stage("modelled", 1, copy, str, 8, MODEL)


@pytest.fixture
def run(scheduler, tmp_path):
    with Cluster(scheduler=scheduler) as cluster:
        yield lambda stage, rows: Engine(cluster, tmp_path).run(stage, rows)


def prune(root, days=None, stage=None, dry_run=False):
    return prune_cache(root, older_than_days=days, stage=stage, dry_run=dry_run)


def files(root):
    return {path: path.stat().st_mtime_ns for path in root.rglob("*")}


def abandon_a_partial_file(root):
    entry = next(root.rglob("*.arrow"))
    partial = entry.with_name(f".{entry.name}.{'0' * 32}.partial")
    partial.write_bytes(b"half")
    return partial


def test_the_listing_counts_each_recipe_and_a_dry_run_deletes_nothing(run, tmp_path):
    run(PLAIN, range(30))
    run(MODELLED, range(30))
    modelled, plain = listed = list_cache(tmp_path)
    sizes = [path.stat().st_size for path in tmp_path.glob("plain/*/*.arrow")]
    assert (plain.model, plain.entries, plain.bytes) == (None, len(sizes), sum(sizes))
    assert (modelled.stage, modelled.model) == ("modelled", "tiny")
    before = files(tmp_path)
    assert prune(tmp_path, dry_run=True) == listed
    assert files(tmp_path) == before
    assert prune(tmp_path, stage="plain") == [plain]
    assert list_cache(tmp_path) == [modelled]


def test_reuse_counts_as_use(run, tmp_path):
    run(PLAIN, range(30))
    run(PLAIN, range(100, 130))
    for path in files(tmp_path):
        os.utime(path, (time.time() - 10 * 86400,) * 2)
    run(PLAIN, range(30))
    assert prune(tmp_path, days=11) == []
    assert len(prune(tmp_path, days=9)) == 1
    engine = Engine(None, tmp_path)
    assert engine.count_cached(PLAIN, [*range(30), 7]) == (30, 30)
    assert engine.count_cached(PLAIN, range(100, 130)) == (0, 30)


def test_asking_what_is_cached_writes_nothing(tmp_path):
    assert Engine(None, tmp_path).count_cached(PLAIN, range(5)) == (0, 5)
    assert not files(tmp_path)


def test_what_a_running_build_uses_is_left_alone(run, tmp_path, capsys):
    run(MODELLED, range(30))
    results = run(PLAIN, range(30))
    assert [use.stage for use in prune(tmp_path)] == ["modelled"]
    assert "A running build uses" in capsys.readouterr().err
    assert list(results.read([7], "row")) == [{"row": 7}]
    del results
    assert [use.stage for use in prune(tmp_path)] == ["plain"]


def test_partial_files_are_cleared_unless_another_build_may_be_writing_them(run, tmp_path):
    other_build = run(PLAIN, range(30))
    partial = abandon_a_partial_file(tmp_path)
    run(PLAIN, range(30))
    assert partial.exists()
    del other_build
    run(PLAIN, range(30))
    assert not partial.exists()

    abandon_a_partial_file(tmp_path)
    assert [(use.entries, use.bytes) for use in prune(tmp_path, days=1)] == [(0, 4)]


def test_only_what_the_cache_wrote_is_deleted(run, tmp_path):
    run(PLAIN, range(30))
    folder = next(tmp_path.glob("plain/*"))
    theirs = [tmp_path / "notes.txt", folder / "mine.arrow", tmp_path / "plain" / "x.partial"]
    for path in theirs:
        path.touch()
    prune(tmp_path)
    assert list_cache(tmp_path) == []
    assert all(path.exists() for path in theirs)


@pytest.mark.parametrize("days", [None, 30])
def test_a_folder_with_no_entries_is_left_as_it_is(tmp_path, days):
    recipe = tmp_path / "theirs" / ("0" * 32) / "recipe.json"
    recipe.parent.mkdir(parents=True)
    recipe.write_text("{}")
    before = files(tmp_path)
    assert prune(tmp_path, days) == []
    assert files(tmp_path) == before


def test_a_folder_that_is_no_cache_is_refused(tmp_path):
    assert prune(tmp_path) == prune(tmp_path / "absent") == []
    (tmp_path / "thesis.tex").touch()
    for place in (tmp_path, tmp_path / "thesis.tex"):
        with pytest.raises(PrimError, match="not a primprep cache"):
            prune(place)
