"""The dry run's warning that a build would not fit."""

import shutil
from types import SimpleNamespace

import pytest

from primprep.recipes.base import dry_run
from primprep.recipes.base.estimate import Estimate


@pytest.mark.parametrize(
    ("dataset", "cache", "one_device", "warned"),
    [
        (40, 40, True, ["out and"]),
        (30, 30, True, []),
        (40, 40, False, []),
        (10, 70, False, ["cache has"]),
        (70, 70, False, ["out has", "cache has"]),
    ],
)
def test_each_disk_must_hold_all_that_goes_to_it(
    tmp_path, monkeypatch, dataset, cache, one_device, warned
):
    engine = SimpleNamespace(cache=tmp_path / "cache")
    estimate = Estimate(engine, dataset_bytes=dataset, cache_bytes=cache)
    monkeypatch.setattr(shutil, "disk_usage", lambda place: SimpleNamespace(free=60))
    if not one_device:
        monkeypatch.setattr(dry_run, "_device", str)
    warnings = dry_run.DryRun.of(estimate, tmp_path / "out", []).warnings
    assert all(part in warning for part, warning in zip(warned, warnings, strict=True))
