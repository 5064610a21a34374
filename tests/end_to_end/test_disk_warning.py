"""The dry run's warning that a build would not fit."""

import shutil
from types import SimpleNamespace

import pytest

from primprep.recipes import dry_run
from primprep.recipes.forecast import Forecast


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
    primprep, monkeypatch, dataset, cache, one_device, warned
):
    forecast = Forecast()
    forecast.dataset_bytes, forecast.cache_bytes = dataset, cache
    monkeypatch.setattr(dry_run, "_forecast_compositions", lambda settings: forecast)
    monkeypatch.setattr(shutil, "disk_usage", lambda place: SimpleNamespace(free=60))
    if not one_device:
        monkeypatch.setattr(dry_run, "_device", str)
    warnings = primprep("build", "compcoco", "--out", "out", "--dry-run")["warnings"]
    assert all(part in warning for part, warning in zip(warned, warnings, strict=True))
