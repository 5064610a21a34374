from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from devices import on_each_device
from pipeline.vision.pictures import cosines, encode, picture, request_for
from primprep.vision import find_detector, find_region_extractor
from primprep.vision.images import decode_rgb
from primprep.vision.inference.extractor import GPU_BATCHING
from primprep.vision.regions import RegionRequest, Size, Sizing
from primschema.errors import PrimError
from tiny_models import TINY_RESNET_WIDTH, write_tiny_resnet


@pytest.fixture
def extractor(tiny_spec):
    return find_region_extractor(tiny_spec).load("cpu")


@pytest.fixture
def requests():
    """Two sizes, interleaved, with different numbers of boxes."""
    sizes = [(96, 64), (50, 71)] * 3
    return [request_for(picture(*size, seed), count=seed + 1) for seed, size in enumerate(sizes)]


def as_on_a_gpu(spec, device, precision="fp32", **batching):
    extractor = find_region_extractor(spec, precision=precision).load(device)
    extractor.batching = replace(GPU_BATCHING, **batching)
    return extractor


def assert_close(actual, expected):
    assert [rows.shape for rows in actual] == [rows.shape for rows in expected]
    np.testing.assert_allclose(np.vstack(actual), np.vstack(expected), atol=1e-3)


@pytest.mark.parametrize(
    ("size", "enlarge", "expected"),
    [
        ((640, 480), True, (1067, 800)),
        ((640, 480), False, (640, 480)),
        ((3000, 4000), False, (800, 1067)),
        ((2000, 500), False, (1333, 333)),
        ((9000, 1), False, (1333, 1)),
    ],
)
def test_sizing(size, enlarge, expected):
    assert Sizing(800, 1333, enlarge).apply(Size(*size)) == expected


def test_rows_follow_the_boxes_and_tell_colours_apart(extractor):
    colours = ["red", "green", "blue", "yellow"]
    stripes = Image.new("RGB", (4 * 320, 128))
    for index, colour in enumerate(colours):
        stripes.paste(colour, (320 * index, 0, 320 * (index + 1), 128))
    order = [2, 0, 3, 1]
    boxes = np.float32([[320 * index + 96, 0, 320 * index + 224, 128] for index in order])
    alone = [
        RegionRequest(encode(Image.new("RGB", (320, 128), colour)), 1, boxes[1:2])
        for colour in colours
    ]
    features, *references = extractor.extract([RegionRequest(encode(stripes), 1, boxes), *alone])
    assert (features.shape, features.dtype) == ((4, TINY_RESNET_WIDTH), np.float32)
    distances = np.linalg.norm(features[:, None] - np.vstack(references), axis=2)
    assert distances.argmin(1).tolist() == order


def test_cpu_features_are_bit_identical_in_any_company(extractor, requests):
    for request, together in zip(requests, extractor.extract(requests), strict=True):
        np.testing.assert_array_equal(extractor.extract([request])[0], together)


@on_each_device
def test_batches_and_chunks_change_only_rounding(tiny_spec, extractor, requests, device):
    batched = as_on_a_gpu(tiny_spec, device, images=2, regions=3)
    assert_close(batched.extract(requests), extractor.extract(requests))


@on_each_device
@pytest.mark.parametrize(
    ("architecture", "more", "batches"),
    [
        ("resnet18", {}, [5]),
        *((other, {}, [1] * 5) for other in ("resnet18d", "seresnet18", "resnetblur18")),
        ("resnet18", {"block_args": {"attn_layer": "nl"}}, [1] * 5),
    ],
)
def test_sizes_share_a_batch_only_where_padding_can_be_undone(
    tmp_path, device, architecture, more, batches
):
    spec = write_tiny_resnet(tmp_path, architecture, **more)
    sizes = [(65, 64), (128, 33), (97, 1), (112, 48), (113, 49)]
    requests = [request_for(picture(*size, seed), count=9) for seed, size in enumerate(sizes)]
    batched, seen = as_on_a_gpu(spec, device), []
    batched.network.backbone.register_forward_hook(lambda _, __, out: seen.append(len(out)))
    assert_close(
        batched.extract(requests), find_region_extractor(spec).load("cpu").extract(requests)
    )
    assert seen == batches


@on_each_device
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_is_close_and_keeps_boxes_exact(tiny_spec, extractor, device, precision):
    # Both edges of this box round to the same number in either half type.
    boxes = np.float32([[0, 0, 1300, 32], [1200.1, 3.3, 1200.4, 30.7]])
    request = RegionRequest(encode(picture(1300, 32)), 1, boxes)
    half = as_on_a_gpu(tiny_spec, device, precision)
    pool, pooled_boxes = half.network.pool, []
    half.network.pool = lambda maps, boxes: pooled_boxes.extend(boxes) or pool(maps, boxes)

    [actual], [expected] = half.extract([request]), extractor.extract([request])
    assert actual.dtype == np.float32
    assert not np.array_equal(actual, expected)
    assert cosines(actual, expected).min() > 0.99
    np.testing.assert_array_equal(pooled_boxes[0].cpu(), boxes)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_refer_to_the_oriented_image(extractor, orientation):
    stored = encode(picture(), orientation=3)
    upright = request_for(decode_rgb(stored, orientation))
    turned = RegionRequest(stored, orientation, upright.boxes)
    np.testing.assert_array_equal(*extractor.extract([turned, upright]))


def test_boxes_shrink_with_a_large_image(extractor):
    large = request_for(picture(2666, 101))
    small = request_for(picture(2666, 101).resize((1333, 51), Image.Resampling.BILINEAR))
    assert_close(extractor.extract([large]), extractor.extract([small]))


@pytest.mark.parametrize("architecture", ["resnet18", "resnetblur18", "resnetaa34d"])
def test_tiny_and_thin_images(tmp_path, architecture):
    extractor = find_region_extractor(write_tiny_resnet(tmp_path, architecture)).load("cpu")
    sizes = [(1, 1), (1, 300), (5000, 1), (37, 21)]
    features = np.stack(extractor.extract([request_for(picture(*size)) for size in sizes]))
    assert features.shape == (4, 4, TINY_RESNET_WIDTH)
    assert np.isfinite(features).all()


def test_many_boxes_pass_through_the_head_in_chunks(extractor):
    chunks = []
    extractor.network.last_stage.register_forward_hook(lambda _, __, out: chunks.append(len(out)))
    request = request_for(picture(), count=1000)
    [features] = extractor.extract([request])
    assert (sum(chunks), max(chunks)) == (1000, extractor.batching.regions)
    assert_close([features[-1:]], extractor.extract([request._replace(boxes=request.boxes[-1:])]))


def limit_memory(module, rows):
    def refuse(_, inputs):
        if len(inputs[0]) > rows:
            raise torch.OutOfMemoryError

    module.register_forward_pre_hook(refuse)


@pytest.mark.parametrize("part", ["backbone", "last_stage"])
def test_batches_are_halved_until_they_fit(tiny_spec, extractor, requests, part):
    cramped = as_on_a_gpu(tiny_spec, "cpu")
    limit_memory(getattr(cramped.network, part), rows=2)
    assert_close(cramped.extract(requests), extractor.extract(requests))


def test_an_image_that_never_fits_is_an_error(extractor, requests):
    limit_memory(extractor.network.backbone, rows=0)
    with pytest.raises(PrimError, match="device='cpu'"):
        extractor.extract(requests)


def test_overflow_is_an_error(tmp_path, requests):
    spec = write_tiny_resnet(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    weights["bn1.weight"] = weights["bn1.weight"] * 1e6
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(PrimError, match="not finite in fp16"):
        find_region_extractor(spec, precision="fp16").load("cpu").extract(requests[:1])


@pytest.mark.parametrize(
    ("spec", "max_boxes", "message"),
    [("timm", 36, "cannot detect"), ("none", 36, "cannot detect"), ("detectron2", 0, "1 or more")],
)
def test_only_detectron2_detects(spec, max_boxes, message):
    with pytest.raises(PrimError, match=message):
        find_detector(spec, max_boxes=max_boxes)
