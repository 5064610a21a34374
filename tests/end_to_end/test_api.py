"""The pipeline's Python functions."""

import inspect
import re
from pathlib import Path

import pytest
from distributed import Client

import primprep as api
from primschema import Dataset, PrimError


@pytest.fixture
def client(scheduler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRIMPREP_CACHE", str(tmp_path / "cache"))
    with Client(scheduler) as client:
        yield client


def test_a_function_writes_what_its_command_does(client, build, world, regions):
    build("--holdout", "2", "--out", "by-command")
    dataset = api.build_compositions(
        "compcoco", source=world, regions=regions, holdout=2, out="by-function", client=client
    )
    assert isinstance(dataset, Dataset)
    assert dataset.manifest == Dataset("by-command").manifest
    assert not any(stage.computed_partitions for stage in dataset.stages)
    assert client.submit(abs, -1).result() == 1


def test_a_built_dataset_goes_to_the_other_functions(client, world):
    dataset = api.build_compositions("compcoco", source=world, regions="none", client=client)
    assert api.verify_dataset(dataset).ok
    assert api.audit_dataset(dataset).ok
    assert api.export_split(dataset).splits.keys() == {"train", "val", "test"}
    assert api.redraw_episodes(dataset, count=7, client=client).manifest.episodes.count == 7
    assert "parse" in {use.stage for use in api.list_cache()}


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("vqa", {"scorer": "random", "regions": "none", "boxes": "grid"}),
        ("vqa", {"scorer": "labels", "regions": "none"}),
        ("tvg", {"scorer": "random", "visual_effects": "all"}),
    ],
)
def test_a_dry_run_foresees_the_splits_and_the_warnings(client, sample, regions, task, settings):
    settings = {"source": sample, "regions": regions, "out": "out", "client": client} | settings
    foreseen = api.build_effects(task, dry_run=True, **settings)
    assert not Path("out").exists()
    manifest = api.build_effects(task, **settings).manifest
    sizes = {name: {"media": s.media, "items": s.items} for name, s in manifest.splits.items()}
    assert foreseen.splits == sizes
    assert len(foreseen.warnings) == len(manifest.warnings) > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sorce": "coco"}, "`sorce=` is an unknown key. Did you mean source?"),
        ({"mask_epochs": -1}, "`mask_epochs=` is -1"),
        ({"videos": "videos"}, "`videos=` is for `task='tvg'`"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "cannot go with `scheduler=`"),
    ],
)
def test_a_mistake_names_the_keyword(settings, message):
    with pytest.raises(PrimError, match=re.escape(message)):
        api.build_effects("vqa", **settings)


def test_a_profile_takes_effect_as_soon_as_the_settings_are_made():
    from primprep.settings import BuildSettings, EffectsSettings

    assert BuildSettings("compcoco", profile="paper").parser == "stanza"
    assert BuildSettings("compcoco", profile="paper", parser="builtin").parser == "builtin"
    assert EffectsSettings("tvg", profile="paper").scorer == "tcl"
    assert EffectsSettings("vqa", profile="paper").regions == "detectron2"


@pytest.mark.parametrize("name", api.__all__)
def test_every_public_name_is_documented(name):
    public = getattr(api, name)
    documentation = inspect.getdoc(public)
    assert documentation
    if hasattr(public, "settings"):
        for keyword in inspect.signature(public).parameters:
            assert re.search(rf"\n +{keyword}: (?!None\n)", documentation)
