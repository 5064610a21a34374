import json
import pickle
import subprocess
import sys

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torchvision.ops import roi_align
from torchvision.transforms.functional import normalize, to_tensor

from pipeline.vision.pictures import picture, request_for
from primprep.vision import find_region_extractor
from primprep.vision.inference.cropping import crop_box
from primprep.vision.timm import DEFAULT_TAGS
from primschema.errors import PrimError
from tiny_models import write_tiny_resnet, write_tiny_vit


def features_of(backend):
    return backend.load("cpu").extract([request_for(picture())])[0]


def edit_config(folder, section, **values):
    config = json.loads((folder / "config.json").read_text())
    config[section].update(values)
    (folder / "config.json").write_text(json.dumps(config))


@pytest.fixture
def hub_cache(tmp_path, monkeypatch, server):
    """An empty cache, and in place of the hub a server that is out of order."""
    server.status = 503
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_: f"{server.url}/file")
    return tmp_path


def test_published_resnet18_gives_what_timm_itself_computes(from_hub):
    backend = from_hub("timm:resnet18")
    assert backend.record.name == "timm:resnet18.a1_in1k"
    image = picture(200, 150)
    request = request_for(image)
    [features] = backend.load("cpu").extract([request])

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    pixels = normalize(to_tensor(image), model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    with torch.no_grad():
        [c4] = model.forward_intermediates(pixels[None], indices=[3], intermediates_only=True)
        pooled = roi_align(c4, [torch.from_numpy(request.boxes)], 14, 1 / 16, 0, aligned=True)
        expected = model.forward_head(model.layer4(pooled), pre_logits=True)
    assert expected.std(0).mean() > 0.01
    np.testing.assert_allclose(features, expected, atol=1e-4)


def test_pinned_tags_are_timms_defaults():
    assert {name: timm.get_pretrained_cfg(name).tag for name in DEFAULT_TAGS} == DEFAULT_TAGS


def test_finding_imports_no_model_library(tiny_spec):
    script = (
        "import sys; from primprep.vision import find_region_extractor, images, regions; "
        "find_region_extractor(sys.argv[1]); print({'timm', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tiny_spec]).strip() == b"set()"


def test_cached_weights_are_found_without_the_network(hub_cache, server):
    repository = hub_cache / "models--timm--resnet50.a1_in1k"
    spec = write_tiny_resnet(repository / "snapshots" / ("0" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("0" * 40)
    assert find_region_extractor("timm").record == find_region_extractor(spec).record
    assert server.requests == 0


def test_a_failing_hub_is_reported_without_retrying(hub_cache, server):
    with pytest.raises(PrimError, match=r"Cannot fetch timm/resnet50.*regions='timm:DIR'"):
        find_region_extractor("timm")
    assert server.requests <= 1


def test_record_follows_content_and_never_the_path(tmp_path, tiny_spec):
    record = find_region_extractor(tiny_spec).record
    write_tiny_resnet(tmp_path)
    assert find_region_extractor(f"timm:{tmp_path}").record == record
    assert find_region_extractor(tiny_spec, precision="bf16").record.precision == "bf16"
    edit_config(tmp_path, "pretrained_cfg", mean=[0.4] * 3)
    assert find_region_extractor(f"timm:{tmp_path}").record.options != record.options
    reseeded = find_region_extractor(write_tiny_resnet(tmp_path, seed=1)).record
    assert reseeded.weights_sha256 != record.weights_sha256


def test_loader_survives_pickling_and_a_change_of_folder(tmp_path, monkeypatch, tiny_spec):
    write_tiny_resnet(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    backend = pickle.loads(pickle.dumps(find_region_extractor("timm:model")))
    monkeypatch.chdir(tmp_path / "model")
    expected = features_of(find_region_extractor(tiny_spec))
    np.testing.assert_array_equal(features_of(backend), expected)


def test_weights_that_change_after_their_digest_are_refused(tmp_path):
    backend = find_region_extractor(write_tiny_resnet(tmp_path))
    write_tiny_resnet(tmp_path, seed=1)
    with pytest.raises(PrimError, match="not the file that the build began with"):
        backend.load("cpu")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(PrimError, match="Cannot read the weights"):
        backend.load("cpu")


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("yolo", {}, "Choose from timm, clip, detectron2, none"),
        ("clipp", {}, "Did you mean clip"),
        ("clip", {"weights": "model.pth"}, "clip:local-dir:DIR"),
        ("timm", {"weights": "model.pth"}, "is for `regions='detectron2'`"),
        ("timm:vit_base_patch16_244", {}, "Did you mean timm:vit_base_patch16_224"),
        ("timm:res net", {}, "no pretrained weights for res net"),
        ("timm:resnet200", {}, "no pretrained weights for resnet200"),
        ("timm:resnet18.no_such_tag", {}, "no pretrained weights"),
        ("timm:local-dir:nowhere", {}, "nowhere/config.json .* No such file"),
    ],
)
def test_refusals(hub_cache, server, spec, options, message):
    with pytest.raises(PrimError, match=message):
        find_region_extractor(spec, **options)
    assert server.requests == 0


def test_an_unknown_precision_is_refused(tiny_spec):
    with pytest.raises(PrimError, match="Choose fp32, fp16, bf16"):
        find_region_extractor(tiny_spec, precision="int8")


def test_a_vit_embeds_each_crop_as_timm_would(tmp_path):
    backend = find_region_extractor(write_tiny_vit(tmp_path))
    image = picture()
    request = request_for(image)
    model = timm.create_model(f"local-dir:{tmp_path}", pretrained=True, num_classes=10).eval()
    model.reset_classifier(0)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.no_grad():
        expected = model(torch.stack([transform(crop_box(image, box)) for box in request.boxes]))
    np.testing.assert_allclose(backend.load("cpu").extract([request])[0], expected, atol=1e-5)

    edit_config(tmp_path, "model_args", depth=2)
    with pytest.raises(PrimError, match=r"missing \(blocks.1"):
        find_region_extractor(f"timm:{tmp_path}").load("cpu")


def test_a_classifier_goes_with_the_norm_inside_it(tmp_path):
    model = timm.create_model("repvit_m0_9")
    timm.models.save_for_hf(model, tmp_path, safe_serialization=True)
    assert features_of(find_region_extractor(f"timm:{tmp_path}")).shape[-1] == model.num_features


def test_missing_detectron2_names_the_remedies(monkeypatch):
    monkeypatch.setitem(sys.modules, "detectron2", None)
    with pytest.raises(PrimError, match=r"make install-detectron2.*regions='timm'"):
        find_region_extractor("detectron2")


def test_a_folder_needs_weights_and_normalisation(tmp_path):
    spec = write_tiny_resnet(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(PrimError, match="holds no weights"):
        find_region_extractor(spec)
    edit_config(tmp_path, "pretrained_cfg", std=None)
    with pytest.raises(PrimError, match="pretrained_cfg std"):
        find_region_extractor(spec)


@pytest.mark.parametrize(
    ("model_args", "message"),
    [
        ({"layers": [1, 1, 2, 1]}, r"missing \(layer3.1"),
        ({"channels": [16, 16, 16, 64]}, r"another shape \(layer4"),
        ({"no_such_argument": 1}, "cannot build"),
    ],
)
def test_weights_must_fill_the_model(tmp_path, model_args, message):
    spec = write_tiny_resnet(tmp_path)
    edit_config(tmp_path, "model_args", **model_args)
    with pytest.raises(PrimError, match=message):
        features_of(find_region_extractor(spec))


def test_weights_of_a_deeper_model_are_refused(tmp_path):
    spec = write_tiny_resnet(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    weights["layer3.1.conv1.weight"] = torch.ones(16, 16, 3, 3)
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(PrimError, match="no place for"):
        features_of(find_region_extractor(spec))


def test_a_torch_file_is_read_only_if_it_holds_tensors_alone(tmp_path, tiny_spec):
    spec = write_tiny_resnet(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    torch.save(weights, tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    expected = features_of(find_region_extractor(tiny_spec))
    np.testing.assert_array_equal(features_of(find_region_extractor(spec)), expected)

    torch.save({**weights, "sample": Image.new("L", (1, 1))}, tmp_path / "pytorch_model.bin")
    with pytest.raises(PrimError, match="objects other than tensors"):
        features_of(find_region_extractor(spec))
