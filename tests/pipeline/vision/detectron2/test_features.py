import json
import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from huggingface_hub import try_to_load_from_cache

from pipeline.vision.pictures import coco_requests, cosines, picture, request_for
from primprep.vision import find_region_extractor
from primprep.vision.inference.extractor import GPU_BATCHING
from primprep.vision.regions import Size, Sizing
from primschema.errors import PrimError

pytestmark = pytest.mark.detectron2
pytest.importorskip("detectron2", reason="needs Detectron2: run `make test-detectron2`")

from detectron2 import model_zoo  # noqa: E402
from detectron2.data.transforms import ResizeShortestEdge  # noqa: E402

from pipeline.vision.detectron2 import models  # noqa: E402

# Long enough for its boxes to fall on more than one level of a pyramid.
REQUEST = request_for(picture(331, 101), count=40)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    def build(layout):
        folder = tmp_path_factory.mktemp(layout)
        model = models.write_small_model(folder, layout)
        return SimpleNamespace(
            config=folder / "config.yaml",
            weights=folder / "model.pth",
            state=model.state_dict(),
            expected=models.own_forward_pass(model, REQUEST),
        )

    return {layout: build(layout) for layout in ("C4", "FPN", "DC5")}


@pytest.fixture
def zoo(server, tmp_path, monkeypatch):
    """The loopback server stands in for the zoo's, and nothing has been downloaded yet."""
    monkeypatch.setattr(model_zoo.model_zoo._ModelZooUrls, "S3_PREFIX", f"{server.url}/")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    server.body = pickle.dumps({"model": {"w": np.ones(999)}, "__author__": "tests"})
    return server


def find(config, weights=None, **options):
    return find_region_extractor(
        f"detectron2:{config}", weights=weights and str(weights), **options
    )


def features_of(config, weights=None, **options):
    backend = pickle.loads(pickle.dumps(find(config, weights, **options)))
    return backend.load("cpu").extract([REQUEST])[0]


def derived_config(folder, base, text):
    (folder / "derived.yaml").write_text(f"_BASE_: {base}\n{text}")
    return folder / "derived.yaml"


def pickled(folder, content):
    (folder / "model.pkl").write_bytes(pickle.dumps(content, protocol=2))
    return folder / "model.pkl"


def assert_matches(features, expected):
    assert expected.std(0).mean() > 0.01 * np.abs(expected).mean() > 0
    np.testing.assert_allclose(features, expected, atol=1e-3 * np.abs(expected).mean(), rtol=1e-3)


@pytest.mark.parametrize("layout", ["C4", "FPN", "DC5"])
def test_features_are_those_of_detectron2s_own_forward_pass(small, layout):
    assert_matches(features_of(small[layout].config, small[layout].weights), small[layout].expected)


@pytest.mark.parametrize("pooler", ["ROIAlignV2", "ROIAlign", "ROIPool"])
def test_a_gpus_batches_keep_the_features_of_boxes_at_the_edge(small, tmp_path, pooler):
    settings = f"MODEL: {{ROI_BOX_HEAD: {{POOLER_TYPE: {pooler}}}}}\nINPUT: {{MIN_SIZE_TEST: 0}}"
    extractor = find(derived_config(tmp_path, small["C4"].config, settings), small["C4"].weights)
    extractor = extractor.load("cpu")
    boxes = np.float32([[left, 10, 208, 150] for left in (150, 180, 200)])
    request = request_for(picture(208, 150))._replace(boxes=boxes)
    [alone] = extractor.extract([request])
    extractor.batching = GPU_BATCHING
    assert_matches(extractor.extract([request])[0], alone)


@pytest.mark.parametrize("layout", ["C4", "FPN", "DC5"])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_batched_as_on_a_gpu(small, layout, precision, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    extractor = find(small[layout].config, small[layout].weights, precision=precision).load(device)
    extractor.batching = replace(GPU_BATCHING, regions=16)
    mates = [request_for(picture(*size, seed=1)) for size in [(300, 101), (1, 1), (3000, 1)]]
    features = extractor.extract([*mates, REQUEST])
    assert [len(rows) for rows in features] == [4, 4, 4, 40]
    floor = 0.999999 if precision == "fp32" else 0.999
    assert cosines(features[-1], small[layout].expected).min() > floor


def test_sizing_is_detectron2s():
    sizing = Sizing(800, 1333, enlarge=True)
    for width, height in np.random.default_rng(0).integers(10, 3000, (20_000, 2)).tolist():
        expected = ResizeShortestEdge.get_output_shape(height, width, 800, 1333)
        assert sizing.apply(Size(width, height)) == expected[::-1]


def test_agrees_with_timm_on_published_weights_and_real_images(shared, from_hub, tmp_path):
    requests = coco_requests(shared, 4)
    expected = np.vstack(from_hub("timm").load("cpu").extract(requests))
    source = try_to_load_from_cache("timm/resnet50.a1_in1k", "model.safetensors")
    spec = models.convert_timm_resnet50(source, tmp_path, short_side=0)
    features = np.vstack(find_region_extractor(spec).load("cpu").extract(requests))
    assert expected.std(0).mean() > 0.01
    assert np.abs(features - expected).max() < 1e-3


@pytest.mark.parametrize("layout", ["zoo", "torchvision", "caffe2", "caffe2 blobs", "bare"])
def test_checkpoint_layouts(small, tmp_path, layout):
    c4 = small["C4"]
    arrays = {name: tensor.numpy() for name, tensor in c4.state.items()}
    unprefixed = {name.partition(".")[2]: array for name, array in arrays.items()}
    blobs = models.caffe2_blobs(c4.state) | {"fc1000_w": np.ones(3), "conv1_b": np.zeros(8)}
    contents = {
        "zoo": {"model": arrays, "__author__": "tests"},
        "torchvision": {"model": unprefixed, "__author__": "tests", "matching_heuristics": True},
        "caffe2": blobs,
        "caffe2 blobs": {"blobs": blobs | {"conv1_w_momentum": np.ones(3)}, "cfg": ""},
    }
    torch.save(c4.state, tmp_path / "bare.pth")
    weights = tmp_path / "bare.pth" if layout == "bare" else pickled(tmp_path, contents[layout])
    assert_matches(features_of(c4.config, weights), c4.expected)


def test_weights_come_from_the_config_unless_overridden(small, tmp_path):
    c4, fpn = small["C4"], small["FPN"]
    config = derived_config(tmp_path, c4.config, f"MODEL: {{WEIGHTS: {c4.weights}}}")
    assert find(config).record == find(c4.config, c4.weights).record
    assert find(config, fpn.weights).record.weights_sha256 != find(config).record.weights_sha256
    with pytest.raises(PrimError, match=r"ImageNetPretrained.*region_weights='FILE'"):
        find(c4.config)
    with pytest.raises(PrimError, match="no such file"):
        find(config, tmp_path / "absent.pth")


def test_record_holds_what_decides_the_features_and_no_path(small, tmp_path):
    c4 = small["C4"]

    def record_with(text):
        return find(derived_config(tmp_path, c4.config, text), c4.weights).record

    record = record_with("")
    assert "/" not in json.dumps(record.model_dump())
    assert record_with("SOLVER: {BASE_LR: 1.0}\nMODEL: {DEVICE: cuda}") == record
    assert record_with("MODEL: {RESNETS: {STRIDE_IN_1X1: false}}").options != record.options
    assert record_with("INPUT: {FORMAT: RGB}").options != record.options
    assert record_with("DATASETS: {TRAIN: [visual_scenes]}").caveats == []


def test_imagenet_weights_cannot_fill_an_fpn(small, tmp_path):
    weights = pickled(tmp_path, models.caffe2_blobs(small["C4"].state))
    with pytest.raises(PrimError, match=r"missing \(backbone.fpn_lateral"):
        features_of(small["FPN"].config, weights)


@pytest.mark.parametrize(
    ("resnets", "message"), [("DEPTH: 101", "missing"), ("WIDTH_PER_GROUP: 8", "another shape")]
)
def test_weights_of_another_network_are_refused(small, tmp_path, resnets, message):
    config = derived_config(tmp_path, small["C4"].config, f"MODEL: {{RESNETS: {{{resnets}}}}}")
    with pytest.raises(PrimError, match=message):
        features_of(config, small["C4"].weights)


def test_caffe2_weights_of_a_deeper_network_are_refused(small, tmp_path):
    blobs = models.caffe2_blobs(small["C4"].state)
    weights = pickled(tmp_path, blobs | {"res4_6_branch2a_w": blobs["res4_5_branch2a_w"]})
    with pytest.raises(PrimError, match="no place for"):
        features_of(small["C4"].config, weights)


def test_missing_statistics_are_refused_outside_caffe2(small, tmp_path):
    state = {name: value for name, value in small["C4"].state.items() if "running" not in name}
    torch.save(state, tmp_path / "model.pth")
    with pytest.raises(PrimError, match=r"missing .*running_mean"):
        features_of(small["C4"].config, tmp_path / "model.pth")


@pytest.mark.parametrize("content", [{"model": "resnet"}, {"state_dict": {}}])
def test_another_librarys_checkpoint_is_refused(small, tmp_path, content):
    with pytest.raises(PrimError, match=r"not laid out|does not fit"):
        features_of(small["C4"].config, pickled(tmp_path, content))


def test_a_config_cannot_run_code(tmp_path):
    marker = tmp_path / "ran"
    (tmp_path / "base.yaml").write_text(f"SEED: !!python/object/apply:open [{marker}, w]")
    with pytest.raises(PrimError, match="plain YAML"):
        find(derived_config(tmp_path, "base.yaml", ""))
    assert not marker.exists()


def test_a_config_cannot_reach_the_network(tmp_path, server):
    with pytest.raises(PrimError, match="cannot be read"):
        find(derived_config(tmp_path, f"{server.url}/base.yaml", ""))
    assert server.requests == 0


def test_the_default_is_downloaded_once_and_carries_the_caveat(zoo):
    record = find_region_extractor("detectron2").record
    config = record.options["config"]
    assert record.name == "detectron2:R101-C4"
    assert (config["INPUT.FORMAT"], config["INPUT.MIN_SIZE_TEST"]) == ("BGR", 800)
    assert config["MODEL.RESNETS"]["STRIDE_IN_1X1"]
    assert "CompCOCO's test images" in record.caveats[0]
    for name in ("faster_rcnn_R_101_C4_3x", "COCO-Detection/faster_rcnn_R_101_C4_3x.yaml"):
        assert find(name).record == record
    assert zoo.requests == 1


def test_a_zoo_name_with_local_weights_downloads_nothing(zoo, small):
    assert find("faster_rcnn_R_50_FPN_3x", small["FPN"].weights).record.name == "detectron2:R50-FPN"
    assert zoo.requests == 0


@pytest.mark.parametrize("fault", ["status", "cut short", "error page"])
def test_a_failed_download_leaves_nothing(zoo, tmp_path, fault):
    zoo.status = 403 if fault == "status" else 200
    zoo.body = b"<html>Sign in</html>" if fault == "error page" else zoo.body[:-100]
    with pytest.raises(PrimError, match=r"Cannot fetch.*region_weights='FILE'"):
        find_region_extractor("detectron2")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.yaml", "neither a file nor a model"),
        ("mask_rcnn_R_50_FPN_1x", "ambiguous"),
        ("Base-RCNN-C4", "no weights"),
        ("rpn_R_50_C4_1x", "META_ARCHITECTURE"),
        ("cascade_mask_rcnn_R_50_FPN_1x", "ROI_HEADS.NAME"),
        ("mask_rcnn_R_50_FPN_1x_dconv_c3-c5", "DEFORM"),
    ],
)
def test_zoo_refusals(zoo, name, message):
    with pytest.raises(PrimError, match=message):
        find(name)
    assert zoo.requests == 0
