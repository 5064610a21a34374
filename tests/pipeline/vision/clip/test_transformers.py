"""CLIP and SigLIP in the layout of transformers, whose own forward pass is the reference."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

from pipeline.vision.pictures import picture, request_for
from primprep.vision import find_region_extractor
from primprep.vision.inference.cropping import crop_box
from primschema.errors import PrimError
from tiny_clip import write_transformers_clip

TEXTS = ["a red cube", "ball", "a green ball a red cube"]
each_type = pytest.mark.parametrize("model_type", ["clip", "siglip"])


@each_type
def test_embeddings_equal_those_of_transformers(tmp_path, model_type):
    backend = find_region_extractor(write_transformers_clip(tmp_path, model_type))
    encoder, image = backend.load("cpu"), picture()
    request = request_for(image)

    crops = [crop_box(image, box) for box in request.boxes]
    pixels = AutoImageProcessor.from_pretrained(tmp_path)(crops, return_tensors="pt")
    padding = {"padding": "max_length", "max_length": 64} if model_type == "siglip" else {}
    tokens = AutoTokenizer.from_pretrained(tmp_path)(TEXTS, **{"padding": True} | padding)
    with torch.no_grad():
        expected = AutoModel.from_pretrained(tmp_path)(torch.tensor(tokens.input_ids), **pixels)
    np.testing.assert_allclose(encoder.extract([request])[0], expected.image_embeds, atol=1e-5)
    np.testing.assert_allclose(encoder.embed_texts(TEXTS), expected.text_embeds, atol=1e-5)
    assert backend.width == expected.image_embeds.shape[1]
    assert str(tmp_path) not in backend.record.model_dump_json()


@each_type
def test_a_gpu_cuts_the_processors_pixels(tmp_path, model_type):
    loaded = find_region_extractor(write_transformers_clip(tmp_path, model_type)).load("cpu").loaded
    # 35 pixels leave 3 to spare, where rounding down and to the nearest differ.
    image, boxes = picture(70, 64), [(0, 0, 70, 64), (5, 3, 30, 60)]
    found = loaded.resampler([torch.tensor(np.array(image)).permute(2, 0, 1)], [boxes])
    expected = torch.stack([loaded.preprocess(crop_box(image, box)) for box in boxes])
    assert (found - expected).abs().mean() < 0.005


def test_the_record_follows_the_preprocessing(tmp_path):
    spec = write_transformers_clip(tmp_path, "siglip")
    before = find_region_extractor(spec).record
    file = tmp_path / "preprocessor_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"resample": 2}))
    assert find_region_extractor(spec).record != before
    assert find_region_extractor(spec).load("cpu").loaded.resampler is None


def test_a_missing_layer_is_never_left_random(tmp_path):
    spec = write_transformers_clip(tmp_path, "clip")
    weights = load_file(tmp_path / "model.safetensors")
    del weights["visual_projection.weight"]
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(PrimError, match="1 missing tensors, such as visual_projection"):
        find_region_extractor(spec).load("cpu")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", '{"model_type": "bert"}', "not a CLIP or SigLIP model's configuration"),
        ("config.json", None, "Found no open_clip_config.json .* or config.json"),
        ("preprocessor_config.json", None, "Found no preprocessor_config.json"),
        ("tokenizer.json", None, "Found no tokenizer.json"),
        ("model.safetensors", None, "Found no model.safetensors"),
    ],
)
def test_an_incomplete_folder_is_refused_before_loading(tmp_path, name, content, message):
    spec = write_transformers_clip(tmp_path, "clip")
    (tmp_path / name).unlink()
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(PrimError, match=message):
        find_region_extractor(spec)
