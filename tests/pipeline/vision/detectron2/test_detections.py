import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from pipeline.vision.pictures import encode, picture, request_for
from primprep.vision import find_detector, find_region_extractor
from primprep.vision.inference.extractor import GPU_BATCHING
from primprep.vision.regions import RegionRequest
from primschema.errors import PrimError

pytestmark = pytest.mark.detectron2
pytest.importorskip("detectron2", reason="needs Detectron2: run `make test-detectron2`")

from detectron2.config import get_cfg  # noqa: E402
from detectron2.data import MetadataCatalog  # noqa: E402
from detectron2.engine import DefaultPredictor  # noqa: E402

from pipeline.vision.detectron2.models import write_small_model  # noqa: E402

IMAGES = [picture(131, 101), picture(90, 170, seed=1), picture(131, 101, seed=2)]
REQUESTS = [request_for(image) for image in IMAGES]
MAX_BOXES = 12
# None is Detectron2's default, so a setting that does not reach the worker changes the boxes.
SETTINGS = """
_BASE_: config.yaml
MODEL:
  WEIGHTS: {weights}
  DEVICE: cpu
  ANCHOR_GENERATOR: {{ASPECT_RATIOS: [[0.4, 1.0, 3.0]]}}
  PROPOSAL_GENERATOR: {{MIN_SIZE: 20}}
  RPN: {{POST_NMS_TOPK_TEST: 40, NMS_THRESH: 0.6}}
  ROI_HEADS: {{SCORE_THRESH_TEST: 0.02, NMS_THRESH_TEST: 0.3}}
"""


def write_detector(folder, layout):
    """Freshly initialised heads put out nearly zero, so they are redrawn at the features' scale."""
    state = write_small_model(folder, layout).state_dict()
    for name, tensor in state.items():
        if name.endswith(("cls_score.weight", "bbox_pred.weight", "objectness_logits.weight")):
            tensor.normal_(std=tensor[0].numel() ** -0.5)
    state["proposal_generator.anchor_generator.cell_anchors.0"] = torch.zeros(3, 4)  # As of old.
    model = SimpleNamespace(config=folder / "detector.yaml", state=state)
    torch.save({"model": state}, folder / "model.pth")
    model.config.write_text(SETTINGS.format(weights=folder / "model.pth"))
    config = get_cfg()
    config.merge_from_file(str(model.config))
    config.TEST.DETECTIONS_PER_IMAGE = MAX_BOXES
    predict = DefaultPredictor(config)
    model.expected = [predict(np.asarray(image)[:, :, ::-1])["instances"] for image in IMAGES]
    return model


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    layouts = ("C4", "FPN", "DC5")
    return {layout: write_detector(tmp_path_factory.mktemp(layout), layout) for layout in layouts}


def find(config, max_boxes=MAX_BOXES, **options):
    backend = find_detector(f"detectron2:{config}", max_boxes=max_boxes, **options)
    return pickle.loads(pickle.dumps(backend))


def derived(folder, model, text):
    (folder / "derived.yaml").write_text(f"_BASE_: {model.config}\n{text}")
    return folder / "derived.yaml"


def saved(folder, state):
    torch.save(state, folder / "model.pth")
    return str(folder / "model.pth")


def assert_matches(found, expected):
    classes = MetadataCatalog.get("coco_2017_train").thing_classes
    assert len(expected.pred_boxes.tensor.unique(dim=0)) > 3
    assert expected.scores.tolist() == sorted(expected.scores.tolist(), reverse=True)
    assert found.names == [classes[index] for index in expected.pred_classes]
    assert found.boxes.dtype == np.float32
    np.testing.assert_allclose(found.boxes, expected.pred_boxes.tensor.numpy(), atol=0.01)


@pytest.mark.parametrize("layout", ["C4", "FPN", "DC5"])
@pytest.mark.parametrize("batched", [False, True])
def test_detections_are_those_of_detectron2s_own_predictor(small, layout, batched):
    detector = find(small[layout].config).load("cpu")
    if batched:
        detector.batching = replace(GPU_BATCHING, regions=16)
    for found, expected in zip(detector.detect(REQUESTS), small[layout].expected, strict=True):
        assert_matches(found, expected)


def test_boxes_are_in_pixels_of_the_oriented_image(small):
    stored = encode(IMAGES[0].transpose(Image.Transpose.ROTATE_90))
    request = RegionRequest(stored, 6, np.empty((0, 4), np.float32))
    [found] = find(small["FPN"].config).load("cpu").detect([request])
    assert_matches(found, small["FPN"].expected[0])


def test_max_boxes_keeps_the_best_and_is_recorded(small):
    backend = find(small["C4"].config, max_boxes=5)
    assert_matches(backend.load("cpu").detect(REQUESTS[:1])[0], small["C4"].expected[0][:5])
    assert backend.record != find(small["C4"].config).record


@pytest.mark.parametrize("layout", ["C4", "FPN"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_half_precision_finds_much_the_same(small, layout, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    from torchvision.ops import box_iou

    [found] = find(small[layout].config, precision="bf16").load(device).detect(REQUESTS[:1])
    overlaps = box_iou(small[layout].expected[0].pred_boxes.tensor, torch.from_numpy(found.boxes))
    assert found.boxes.dtype == np.float32
    assert overlaps.amax(1).median() > 0.9


@pytest.mark.parametrize(
    "setting", ["ROI_HEADS: {SCORE_THRESH_TEST: 1.0}", "PROPOSAL_GENERATOR: {MIN_SIZE: 9999}"]
)
def test_there_may_be_no_detections(small, tmp_path, setting):
    detector = find(derived(tmp_path, small["FPN"], f"MODEL: {{{setting}}}")).load("cpu")
    [found] = detector.detect(REQUESTS[:1])
    assert (found.boxes.shape, found.boxes.dtype, found.names) == ((0, 4), np.float32, [])


def test_unknown_classes_are_numbered_with_a_caveat(small, tmp_path):
    backend = find(derived(tmp_path, small["C4"], "DATASETS: {TRAIN: [visual_scenes]}"))
    [found] = backend.load("cpu").detect(REQUESTS[:1])
    assert found.names == [f"#{index}" for index in small["C4"].expected[0].pred_classes.tolist()]
    assert "no class names" in backend.record.caveats[0]


@pytest.mark.parametrize("part", ["proposal_generator.rpn_head", "roi_heads.box_predictor"])
def test_weights_that_suffice_for_features_do_not_for_detection(small, tmp_path, part):
    c4 = small["C4"]
    weights = saved(tmp_path, {name: value for name, value in c4.state.items() if part not in name})
    find_region_extractor(f"detectron2:{c4.config}", weights=weights).load("cpu")
    with pytest.raises(PrimError, match=rf"missing \({part}"):
        find(c4.config, weights=weights).load("cpu")


@pytest.mark.parametrize(
    "name", ["proposal_generator.rpn_head.conv.bias", "backbone.stem.conv1.norm.bias"]
)
def test_a_broken_model_does_not_pass_for_an_empty_picture(small, tmp_path, name):
    c4 = small["C4"]
    weights = saved(tmp_path, c4.state | {name: c4.state[name] * torch.nan})
    with pytest.raises(PrimError, match="not finite"):
        find(c4.config, weights=weights).load("cpu").detect(REQUESTS[:1])


def test_a_model_without_an_rpn_is_refused(small, tmp_path):
    text = "MODEL: {PROPOSAL_GENERATOR: {NAME: PrecomputedProposals}}"
    with pytest.raises(PrimError, match="needs an RPN"):
        find(derived(tmp_path, small["C4"], text))
