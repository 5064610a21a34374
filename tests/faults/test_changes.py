"""Inputs that change between or during builds, and a cache that rots."""

import json
import shutil
from pathlib import Path

import pytest

from faults.outcomes import content
from primprep.engine.runner import Engine
from tiny_models import write_tiny_resnet

OUT = Path("shards/compcoco")


def reasons(result):
    return {stage["stage"]: stage["reason"] for stage in result["stages"] if stage["reason"]}


def swap_two_images(source):
    one, other = sorted(source.rglob("*.jpg"))[:2]
    data = one.read_bytes()
    one.write_bytes(other.read_bytes())
    other.write_bytes(data)


def change_captions(source):
    for file in source.rglob("captions_train*.json"):
        captions = json.loads(file.read_text())
        for caption in captions["annotations"][:20]:
            caption["caption"] += " on a wooden floor"
        file.write_text(json.dumps(captions))


@pytest.mark.slow
def test_a_changed_source_gives_what_an_empty_cache_would(build, world):
    source = shutil.copytree(world, Path("source"))
    build("--source", source)
    before = content(OUT)
    swap_two_images(source)
    change_captions(source)
    assert {"parse", "regions"} <= reasons(build("--source", source)).keys()
    build("--source", source, "--cache", "empty", "--out", "afresh")
    assert content(OUT) == content("afresh") != before


@pytest.mark.slow
def test_changed_weights_give_what_an_empty_cache_would(build):
    regions = write_tiny_resnet(Path("weights"), seed=1)
    build("--regions", regions)
    before = content(OUT)
    write_tiny_resnet(Path("weights"), seed=2)
    assert reasons(build("--regions", regions)) == {"regions": "changed weights"}
    build("--regions", regions, "--cache", "empty", "--out", "afresh")
    assert content(OUT) == content("afresh") != before


@pytest.mark.parametrize("changed", ["weights", pytest.param("image", marks=pytest.mark.slow)])
def test_a_change_during_a_build_never_enters_the_cache(build, world, monkeypatch, changed):
    source, weights = shutil.copytree(world, Path("source")), Path("weights")
    flags = ("--source", source, "--regions", write_tiny_resnet(weights, seed=3))
    run = Engine.run

    def change_and_run(engine, stage, rows):
        if stage.name == "regions" and changed == "weights":
            write_tiny_resnet(weights, seed=4)
        elif stage.name == "regions":
            for image in source.rglob("*.jpg"):
                image.write_bytes(image.read_bytes() + b"\0")
        return run(engine, stage, rows)

    monkeypatch.setattr(Engine, "run", change_and_run)
    message = build(*flags, fails=True)
    assert ("not the file that the build began" if changed == "weights" else "changed") in message
    assert not OUT.exists()
    assert not any(Path("cache").glob("regions/*/*.arrow"))


@pytest.mark.parametrize("boxes_only", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_cache_that_is_damaged_throughout_gives_the_same_dataset(build, boxes_only):
    flags = ("--regions", "none") if boxes_only else ()
    first = reasons(build(*flags))
    before = content(OUT)
    damages = [
        lambda data: data[: len(data) // 2] + b"rot" + data[len(data) // 2 + 3 :],
        lambda data: data[:-1],
        lambda data: bytes(len(data)),
        lambda data: b"",
    ]
    for number, file in enumerate(sorted(Path("cache").glob("*/*/[!.]*"))):
        file.write_bytes(damages[number % len(damages)](file.read_bytes()))
    assert reasons(build(*flags)) == dict.fromkeys(first, "damaged cache entries")
    assert content(OUT) == before
