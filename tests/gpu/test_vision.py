from functools import cache

import numpy as np
import open_clip
import pytest
from PIL import Image

from pipeline.vision.pictures import cosines, picture, request_for
from primprep.scoring import find_scorer
from primprep.vision import find_region_extractor
from primprep.vision.inference.extractor import GPU_BATCHING
from tiny_clip import write_tiny_clip, write_transformers_clip
from tiny_models import write_resnet101, write_tiny_resnet, write_tiny_vit
from tiny_tcl import tcl_state, write_tiny_tcl

pytestmark = pytest.mark.gpu
in_each_precision = pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])

SIZES = [(640, 480), (375, 500), (640, 427), (500, 333), (612, 612), (1400, 900)]
TEXTS = ["red", "a red cube", "a green ball", "cube", "a ball a cube a red ball a green cube"]
# Random weights spread their inputs little, so rounding counts for more than with trained ones.
LEAST_COSINE = {"fp32": 0.99999, "fp16": 0.999, "bf16": 0.95}
REAL_TCL = {"image_side": 256, "width": 768, "mlp_width": 3072}
REAL_TCL |= {"vision_layers": 12, "text_layers": 12}


def grainy(width, height, seed):
    """Smooth pictures would hide a wrong filter."""
    noise = np.random.default_rng(seed).integers(0, 256, (height // 3, width // 3, 3), np.uint8)
    grain = Image.fromarray(noise).resize((width, height))
    return Image.blend(picture(width, height, seed), grain, 0.3)


def assert_alike(found, expected, precision):
    """Less their mean, as an untrained model gives every input nearly the same row."""
    assert (found.shape, found.dtype) == (expected.shape, np.float32)
    mean = expected.mean(0)
    assert cosines(found - mean, expected - mean).min() > LEAST_COSINE[precision]


@pytest.fixture(scope="module")
def pictures(full_size):
    shrink = 1 if full_size else 8
    return [grainy(w // shrink, h // shrink, seed) for seed, (w, h) in enumerate(SIZES)]


@pytest.fixture(scope="module")
def requests(pictures):
    formats = ["JPEG", "PNG"] * len(pictures)
    return [request_for(image, 2 + n, formats[n]) for n, image in enumerate(pictures)]


@pytest.fixture(scope="module")
def spec_of(full_size, tmp_path_factory):
    real_clip = {"model_cfg": open_clip.get_model_config("ViT-B-32-quickgelu")}
    writers = {
        "clip": lambda at: write_tiny_clip(at, real_clip if full_size else None),
        "siglip": lambda at: write_transformers_clip(at, "siglip", full_size=full_size),
        "vit": lambda at: write_tiny_vit(at, full_size=full_size),
        "resnet": lambda at: write_resnet101(at) if full_size else write_tiny_resnet(at),
    }
    return cache(lambda name: writers[name](tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="module")
def on_the_cpu(spec_of):
    return cache(lambda name: find_region_extractor(spec_of(name)).load("cpu"))


@pytest.fixture(scope="module")
def cpu_features(on_the_cpu, requests):
    return cache(lambda name: np.vstack(on_the_cpu(name).extract(requests)))


@pytest.fixture
def load(spec_of, device):
    return lambda name, precision: find_region_extractor(spec_of(name), precision=precision).load(
        device
    )


@in_each_precision
@pytest.mark.parametrize("name", ["clip", "siglip", "vit"])
def test_crops(load, cpu_features, requests, name, precision):
    embedder = load(name, precision)
    embedder.batch_size = 8  # So that an image's boxes span batches.
    if precision != "fp32":
        embedder.resampler = embedder.loaded.resampler
        assert embedder.resampler
    assert_alike(np.vstack(embedder.extract(requests)), cpu_features(name), precision)


@in_each_precision
@pytest.mark.parametrize("name", ["clip", "siglip"])
def test_frames_and_texts(load, on_the_cpu, pictures, name, precision):
    encoder, reference = load(name, precision), on_the_cpu(name)
    assert_alike(encoder.embed_pictures(pictures), reference.embed_pictures(pictures), precision)
    assert_alike(encoder.embed_texts(TEXTS), reference.embed_texts(TEXTS), precision)


@in_each_precision
def test_regions(load, cpu_features, requests, precision):
    extractor = load("resnet", precision)
    extractor.batching = GPU_BATCHING
    assert_alike(np.vstack(extractor.extract(requests)), cpu_features("resnet"), precision)


def test_decoding_ahead_does_not_disturb_the_batch_before(load, requests, full_size):
    embedder = load("clip", "fp16")
    alone = np.vstack(embedder.extract(requests))
    copies = 100 if full_size else 2
    found = np.vstack(embedder.extract(requests * copies))
    assert_alike(found, np.tile(alone, (copies, 1)), "fp16")


def test_tcl_scores(pictures, device, full_size, tmp_path):
    spec = write_tiny_tcl(tmp_path, tcl_state(**REAL_TCL) if full_size else None)

    def scores(precision, device):
        return find_scorer(spec, precision).pair_scorer.load(device)(pictures, TEXTS)

    expected = scores("fp32", "cpu")
    for precision, tolerance in {"fp32": 1e-5, "fp16": 3e-3, "bf16": 2e-2}.items():
        np.testing.assert_allclose(scores(precision, device), expected, atol=tolerance)
