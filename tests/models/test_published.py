"""Our embeddings beside those of each model's own library, used as its README does."""

import numpy as np
import open_clip
import pytest
import timm
import torch
from open_clip.tokenizer import HFTokenizer
from transformers import AutoModel, AutoProcessor

from models.conversion import write_in_transformers_layout
from pipeline.vision.pictures import cosines
from primprep.precision import BF16_WHERE_CHECKED
from primprep.vision.inference.cropping import crop_box
from primschema._shared.pretrained.clip.open_clip_files import DEFAULT_REPOSITORY
from primschema._shared.pretrained.hub import hub_file

pytestmark = pytest.mark.models

TEXTS = ["a woman in a naval uniform", "a red bus", "Flag!", "two dogs on the beach, at dusk"]
SIGLIP = "google/siglip-base-patch16-224"


@pytest.fixture
def crops(photograph, request_):
    return [crop_box(photograph, box) for box in request_.boxes]


@pytest.fixture
def assert_ours_are(published, request_):
    """In fp32 to rounding, and in the precision that a CPU with bf16 gets to a cosine of 0.99."""

    def check(spec, pictures, texts=None, auto="bf16"):
        assert published(spec, BF16_WHERE_CHECKED).record.precision == auto
        for precision, least in {auto: 0.99, "fp32": 0.99999}.items():
            model = published(spec, precision).load("cpu")
            (found,) = model.extract([request_])
            assert cosines(found, pictures.numpy()).min() > least
            if texts is not None:
                embedded = model.embed_texts(TEXTS)
                assert cosines(embedded, texts.numpy()).min() > least
                assert (embedded @ found[0]).argmax() == 0

    return check


def downloaded_tokenizer(repository, **options):
    """By name, transformers would take a mirror's 404 for config.json to be a lost connection."""
    return HFTokenizer(str(hub_file(repository, "tokenizer.json").parent), **options)


@pytest.mark.parametrize(
    ("spec", "name", "tag"),
    [
        ("clip", "ViT-B-32-quickgelu", "openai"),
        ("clip:ViT-B-16-SigLIP:webli", "ViT-B-16-SigLIP", "webli"),
    ],
)
@torch.no_grad()
def test_open_clip(published, assert_ours_are, crops, monkeypatch, spec, name, tag):
    published(spec)
    model, _, preprocess = open_clip.create_model_and_transforms(name, tag)
    pictures = model.eval().encode_image(torch.stack(list(map(preprocess, crops))))
    with monkeypatch.context() as patch:
        patch.setattr("open_clip.factory.HFTokenizer", downloaded_tokenizer)
        tokens = open_clip.get_tokenizer(name)(TEXTS)
    assert_ours_are(spec, pictures, model.encode_text(tokens))


@torch.no_grad()
def by_transformers(name, crops, padding):
    inputs = AutoProcessor.from_pretrained(name)(
        images=crops, text=TEXTS, padding=padding, return_tensors="pt"
    )
    outputs = AutoModel.from_pretrained(name)(**inputs)
    return outputs.image_embeds, outputs.text_embeds


def test_siglip_of_transformers(published, assert_ours_are, crops):
    published(spec := f"clip:hf-hub:{SIGLIP}")
    folder = hub_file(SIGLIP, "config.json").parent
    assert_ours_are(spec, *by_transformers(folder, crops, "max_length"))


def test_clip_of_transformers(published, assert_ours_are, crops, tmp_path):
    original = published("clip").load("cpu")
    weights = hub_file(DEFAULT_REPOSITORY, "open_clip_model.safetensors")
    spec = write_in_transformers_layout(weights, tmp_path)
    pictures, texts = by_transformers(tmp_path, crops, True)
    assert_ours_are(spec, pictures, texts, auto="fp32")
    # The two libraries resize and centre a crop a little differently.
    assert cosines(pictures.numpy(), original.embed_pictures(crops)).min() > 0.98
    np.testing.assert_allclose(texts, original.embed_texts(TEXTS), atol=1e-5)


@torch.no_grad()
def test_a_vit_of_timm(published, assert_ours_are, crops):
    published(spec := "timm:vit_small_patch16_224")
    model = timm.create_model("vit_small_patch16_224", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    assert_ours_are(spec, model(torch.stack(list(map(transform, crops)))))
