"""The frame stages, run in this process, both as for a CPU and as for a GPU."""

import threading
from dataclasses import replace
from itertools import starmap

import numpy as np
import pytest

from pipeline.vision.pictures import picture
from pipeline.vision.videos import write_video
from primprep.engine.arrays import MatrixReader
from primprep.engine.results import read_rows
from primprep.engine.runner import Engine
from primprep.parts.part import find_part
from primprep.scoring import find_scorer
from primprep.sources.files.media import digest_files
from primprep.stages import frames, videos
from primprep.stages.videos import Clips
from primprep.vision import find_region_extractor
from primprep.vision.user import FEATURE_MODEL, user_embedder
from tiny_clip import write_tiny_clip
from tiny_models import write_tiny_resnet
from tiny_tcl import write_tiny_tcl

DAMAGED, WITHOUT_TEXTS, COUNT = "2", "4", 10


class ThisProcess:
    def __init__(self, gpu_count):
        self.gpu_count = gpu_count

    def map(self, function, calls, *_):
        return enumerate(starmap(function, calls))


def load_on_cpu(load):
    return lambda _: load("cpu")


def mean_colour(pictures):
    return [np.mean(each, axis=(0, 1)) for each in pictures]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp
    found = {
        "tcl": find_scorer(write_tiny_tcl(folder("tcl")), "fp32").backend,
        "clip": find_scorer(write_tiny_clip(folder("clip")), "fp32").backend,
        "resnet": find_region_extractor(write_tiny_resnet(folder("resnet")), precision="fp32"),
        "own": user_embedder(find_part(mean_colour, FEATURE_MODEL)),
    }
    return {
        name: replace(model, load=load_on_cpu(model.load), uses_gpu=True)
        for name, model in found.items()
    }


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    paths = [
        write_video(folder / f"{n}.mp4", range(10), draw=lambda i, n=n: picture(seed=10 * n + i))
        for n in range(COUNT)
    ]
    data = (damaged := paths[int(DAMAGED)]).read_bytes()
    damaged.write_bytes(data[:1000] + bytes(len(data) // 2) + data[1000 + len(data) // 2 :])
    return {file.path.stem: Clips(file, 1, 2) for file in digest_files(paths)}


@pytest.fixture
def decodes(monkeypatch):
    """The thread that decoded each video."""
    threads, frames_at = [], videos.frames_at
    monkeypatch.setattr(
        videos, "frames_at", lambda *a: threads.append(threading.current_thread()) or frames_at(*a)
    )
    return threads


def texts_of(clips, text="a red cat"):
    return {name: [text, f"dog {name}"] for name in clips if name != WITHOUT_TEXTS}


def contents(addresses, names):
    chosen = [addresses[name] for name in names]
    return [rows.tolist() for rows in map(MatrixReader(), chosen)], [*read_rows(chosen, "fault")]


@pytest.mark.parametrize("gpus", [0, 1])
@pytest.mark.parametrize(("scorer", "features"), [("tcl", "resnet"), ("clip", "own")])
def test_two_models_share_one_decoding(tmp_path, models, clips, decodes, scorer, features, gpus):
    texts, scorer, extractor = scorer == "tcl" and texts_of(clips), models[scorer], models[features]
    engine = Engine(ThisProcess(gpus), tmp_path / "together")
    together = frames.score_and_extract_frames(clips, texts or None, scorer, extractor, engine)
    assert len(decodes) == COUNT
    assert (threading.main_thread() in decodes) == (not gpus)

    plain = Engine(ThisProcess(0), tmp_path / "apart")
    apart = [
        frames.score_frames(clips, texts, scorer, plain)
        if texts
        else frames.embed_frames(clips, scorer, plain),
        frames.extract_frames(clips, extractor, plain),
    ]
    for found, expected in zip(together, apart, strict=True):
        matrices, faults = contents(found, expected)
        assert (matrices, faults) == contents(expected, expected)
        assert [name for name, row in zip(expected, faults, strict=True) if row["fault"]] == ["2"]
        assert {len(rows) for rows in matrices} == {0, 2}


def test_each_model_keeps_its_own_cache(tmp_path, models, clips, decodes):
    engine, tcl, resnet = Engine(ThisProcess(0), tmp_path), models["tcl"], models["resnet"]
    frames.score_and_extract_frames(clips, texts_of(clips), tcl, resnet, engine)
    frames.extract_frames(clips, resnet, engine)
    frames.score_and_extract_frames(clips, texts_of(clips, "a blue cat"), tcl, resnet, engine)
    ran = [report.stage for report in engine.reports if report.computed_partitions]
    assert ran == ["frame-scores", "frame-features", "frame-scores"]
    assert len(decodes) == 2 * COUNT


def test_preparing_apart_changes_nothing(tmp_path, models, clips):
    engine, clips = Engine(ThisProcess(1), tmp_path), {"0": clips["0"]}
    pictures, texts = [frame.image() for frame in clips["0"].frames()], texts_of(clips)
    embedded = MatrixReader()(frames.embed_frames(clips, models["clip"], engine)["0"])
    np.testing.assert_array_equal(embedded, models["clip"].load("cpu").embed_pictures(pictures))
    scores = MatrixReader()(frames.score_frames(clips, texts, models["tcl"], engine)["0"])
    np.testing.assert_array_equal(scores, models["tcl"].load("cpu")(pictures, texts["0"]))
