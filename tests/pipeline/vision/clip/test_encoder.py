"""The reference throughout is open_clip itself, given one picture and one text at a time."""

import io
import pickle
from copy import deepcopy
from dataclasses import replace

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image

from devices import on_each_device
from primprep.vision.clip import find_clip
from primprep.vision.clip.encoder import ClipEncoder
from primprep.vision.clip.resamplers import resampler_like
from primprep.vision.inference.cropping import crop_box, limit_aspect_ratio
from primprep.vision.regions import RegionRequest
from primschema.errors import PrimError
from tiny_clip import TINY_CLIP_WIDTH, tiny_clip_config, write_tiny_clip, write_tokenizer

TEXTS = ["a small green cylinder", "ball", "", "a red ball! <end_of_text> a cube", "ball", "café"]
SIGLIP_TEXT = {"no_causal_mask": True, "pool_type": "last", "proj_bias": True}


def noise(width, height, seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), "u1"))


def request(image, boxes, orientation=1, kind="PNG"):
    file = io.BytesIO()
    image.save(file, kind)
    return RegionRequest(file.getvalue(), orientation, np.float32(boxes).reshape(-1, 4))


def load(spec, precision="fp32"):
    backend = find_clip(spec.removeprefix("clip:"), precision)
    return pickle.loads(pickle.dumps(backend.load))("cpu")


@torch.no_grad()
def reference(spec, pictures, texts):
    name = spec.removeprefix("clip:")
    model, _, preprocess = open_clip.create_model_and_transforms(name)
    model, tokenizer = model.eval(), open_clip.get_tokenizer(name)

    def cosine(picture, text):
        image = model.encode_image(preprocess(picture)[None])
        return torch.cosine_similarity(image, model.encode_text(tokenizer([text]))).item()

    return np.array([[cosine(picture, text) for text in texts] for picture in pictures])


def assert_matches_reference(spec, encoder):
    pictures = [noise(40, 30), noise(25, 60)]
    scores = encoder.embed_pictures(pictures) @ encoder.embed_texts(TEXTS).T
    np.testing.assert_allclose(scores, reference(spec, pictures, TEXTS), atol=1e-5)


def token_row_lengths(encoder, monkeypatch):
    lengths, encode = [], encoder.model.encode_text
    monkeypatch.setattr(
        encoder.model, "encode_text", lambda rows: lengths.append(rows.shape[1]) or encode(rows)
    )
    return lengths


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    return write_tiny_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="module")
def loaded(spec):
    return load(spec).clip


@pytest.fixture
def encoder(loaded):
    return ClipEncoder(loaded, "cpu", "fp32")


def test_batched_scores_equal_one_pair_at_a_time(spec, encoder):
    first, second = noise(80, 60), noise(50, 70, seed=1)
    requests = [
        request(first, [(0, 0, 80, 60), (10.6, 5.9, 30.1, 40.2), (3.2, 7.4, 3.3, 20)]),
        request(first, []),
        request(second, [(5, 5, 66, 20), (60.5, 40.5, 70, 50)], orientation=6),
    ]
    turned = second.transpose(Image.Transpose.ROTATE_270)
    crops = [first, first.crop((10, 5, 31, 41)), first.crop((3, 7, 4, 20))]
    crops += [turned.crop((5, 5, 66, 20)), turned.crop((60, 40, 70, 50))]
    encoder.batch_size = 4
    rows = encoder.extract(requests)
    assert [part.shape for part in rows] == [(count, TINY_CLIP_WIDTH) for count in (3, 0, 2)]
    scores = np.concatenate(rows) @ encoder.embed_texts(TEXTS).T
    assert scores.dtype == np.float32
    assert np.ptp(scores, axis=0).min() > 1e-3
    np.testing.assert_allclose(scores, reference(spec, crops, TEXTS), atol=1e-5)


BOXES = [(0, 0, 150, 97), (10.6, 5.9, 30.1, 40.2), (3.2, 7.4, 3.3, 90), (100, 60, 150, 97)]
BOXES += [(5, 5, 37, 37), (0, 96.5, 150, 97), (20, 10, 69, 42), (149.9, 96.9, 150, 97)]


@on_each_device
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("mode", ["shortest", "squash"])
def test_crops_on_the_device_have_pillows_pixels(mode, dtype, device):
    settings = {"resize_mode": mode, "interpolation": "bicubic", "mean": [0] * 3, "std": [1] * 3}
    preprocess = open_clip.image_transform(32, is_train=False, **settings)
    # Away from black and white, where the order of Pillow's two passes decides what is clipped.
    # That order, which Pillow chooses for each picture, still decides the rounding.
    images = [noise(*size).point(lambda level: 64 + level // 2) for size in [(150, 97), (97, 150)]]
    crops = [crop_box(image, box) for image in images for box in BOXES]
    if mode == "shortest":
        crops = [crop.crop(limit_aspect_ratio(0, 0, *crop.size)) for crop in crops]
    resampler = replace(resampler_like(settings | {"size": 32}), dtype=dtype)
    tensors = [torch.tensor(np.array(image), device=device).permute(2, 0, 1) for image in images]
    found = resampler(tensors, [BOXES, BOXES]).cpu()
    levels = 255 * (found - torch.stack(list(map(preprocess, crops)))).abs()
    assert levels.max() < 2.1
    assert levels.mean() < 0.1


@pytest.mark.parametrize(
    "other", [{"size": (32, 48)}, {"resize_mode": "longest"}, {"interpolation": "bilinear"}]
)
def test_other_preprocessing_is_left_to_pillow(encoder, other):
    assert resampler_like(encoder.model.visual.preprocess_cfg | other) is None


@pytest.mark.parametrize("most_pixels", [10**9, 20_000])
def test_crops_on_the_device_keep_their_order_across_batches(encoder, monkeypatch, most_pixels):
    monkeypatch.setattr("primprep.vision.inference.embedding._MOST_PIXELS_HELD", most_pixels)
    first = request(noise(150, 97), BOXES)
    requests = [first, request(noise(9, 9), []), request(noise(97, 150, 1), BOXES[:3], 6), first]
    expected = encoder.extract(requests)
    encoder.resampler, encoder.batch_size = encoder.loaded.resampler, 5
    found = encoder.extract(requests)
    assert list(map(len, found)) == [8, 0, 3, 8]
    np.testing.assert_allclose(np.vstack(found), np.vstack(expected), atol=2e-3)


def test_nothing_in_gives_no_rows(encoder):
    assert encoder.extract([]) == []
    assert encoder.embed_pictures([]).shape == encoder.embed_texts([]).shape == (0, TINY_CLIP_WIDTH)


def test_padding_is_cut_off_a_causal_tower(encoder, monkeypatch):
    lengths = token_row_lengths(encoder, monkeypatch)
    encoder.batch_size = 2
    encoder.embed_texts(["a big red cube", "cube", "a big red ball", "ball"])
    assert lengths == [8, 4]


def test_a_text_tower_of_transformers_loads_from_the_digested_files(tmp_path):
    from transformers import BertConfig

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    BertConfig(vocab_size=8, num_hidden_layers=1, **sizes).save_pretrained(tmp_path / "bert")
    write_tokenizer(tmp_path)
    config = tiny_clip_config()
    config["model_cfg"]["text_cfg"] = {
        "hf_model_name": str(tmp_path / "bert"),
        "hf_tokenizer_name": str(tmp_path),
        "hf_pooler_type": "mean_pooler",
    }
    spec = write_tiny_clip(tmp_path, config)
    assert_matches_reference(spec, load(spec))
    assert str(tmp_path) not in find_clip(f"local-dir:{tmp_path}", "fp32").record.model_dump_json()


def test_siglip_keeps_its_padding_and_its_own_tokenizer(tmp_path, monkeypatch):
    write_tokenizer(tmp_path)
    config = tiny_clip_config()
    config["model_cfg"] |= {"custom_text": True, "init_logit_bias": -10}
    config["model_cfg"]["text_cfg"] |= SIGLIP_TEXT | {"hf_tokenizer_name": str(tmp_path)}
    config["preprocess_cfg"] = {"mean": [0.5] * 3, "std": [0.5] * 3, "resize_mode": "squash"}
    spec = write_tiny_clip(tmp_path, config)

    encoder = load(spec)
    lengths = token_row_lengths(encoder, monkeypatch)
    assert_matches_reference(spec, encoder)
    assert lengths == [32]
    record = find_clip(spec.removeprefix("clip:"), "fp32").record
    assert "tokenizer.json" in record.options["text_files"]
    assert str(tmp_path) not in record.model_dump_json()


@pytest.mark.parametrize(
    ("tower", "settings"),
    [
        ("vision_cfg", {"patch_dropout": 0.5}),  # In train mode, it would drop patches at random.
        ("text_cfg", {"no_causal_mask": True}),
        ("text_cfg", {"pool_type": "last"}),
        (None, {"quick_gelu": True}),
    ],
    ids=["train mode", "attends to padding", "pools at padding", "QuickGELU"],
)
def test_variants_equal_the_reference(tmp_path, tower, settings):
    config = tiny_clip_config()
    config["model_cfg"].get(tower, config["model_cfg"]).update(settings)
    spec = write_tiny_clip(tmp_path, config)
    assert_matches_reference(spec, load(spec))


def test_over_long_text_is_cut_with_a_warning(encoder, capsys):
    fits = encoder.embed_texts(["red " * 30])
    assert capsys.readouterr().err == ""
    cut = encoder.embed_texts(["red " * 30 + "cube", "ball"])
    assert "first 32 tokens of a text. Texts cut short: 1," in capsys.readouterr().err
    np.testing.assert_allclose(cut[0], fits[0], atol=1e-6)


@pytest.mark.parametrize("size", [(1, 3001), (3000, 2)])
def test_a_sliver_is_not_enlarged_whole(spec, encoder, monkeypatch, size):
    sliver = noise(*size)
    expected = reference(spec, [sliver], ["ball"])
    sizes, resize = [], Image.Image.resize
    monkeypatch.setattr(
        Image.Image, "resize", lambda image, to, *rest: sizes.append(to) or resize(image, to, *rest)
    )
    [rows] = encoder.extract([request(sliver, [(0, 0, *size)])])
    assert max(map(max, sizes)) <= 33 * 32
    np.testing.assert_allclose(rows @ encoder.embed_texts(["ball"]).T, expected, atol=1e-5)


@pytest.mark.parametrize("box", [(4, 4, 4, 4), (10, 8, 10, 8), (-3, -3, 0.2, 0.2), (9.5, 7, 12, 9)])
def test_a_crop_has_at_least_one_pixel_and_none_from_outside(box):
    crop = crop_box(Image.new("RGB", (10, 8), "white"), box)
    assert crop.getcolors() == [(1, (255, 255, 255))]


def test_pictures_are_taken_a_batch_at_a_time(encoder, monkeypatch):
    events, encode = [], encoder.model.encode_image
    monkeypatch.setattr(encoder.model, "encode_image", lambda x: events.append("run") or encode(x))
    encoder.batch_size = 2
    encoder.embed_pictures(events.append("read") or noise(8, 8) for _ in range(3))
    assert events == ["read", "read", "run", "read", "run"]


@pytest.mark.parametrize("room", [3, 0])
def test_batches_halve_when_memory_runs_out(encoder, monkeypatch, room):
    pictures = [noise(20, 20, seed) for seed in range(11)]
    expected, encode = encoder.embed_pictures(pictures), encoder.model.encode_image

    def cramped(batch):
        if len(batch) > room:
            raise torch.OutOfMemoryError
        return encode(batch)

    monkeypatch.setattr(encoder.model, "encode_image", cramped)
    if room:
        np.testing.assert_allclose(encoder.embed_pictures(iter(pictures)), expected, atol=1e-6)
    else:
        with pytest.raises(PrimError, match="device='cpu'"):
            encoder.embed_pictures(pictures)


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_half_precision_is_close_to_full(loaded, encoder, precision):
    half = ClipEncoder(replace(loaded, model=deepcopy(loaded.model)), "cpu", precision)
    for embed, inputs in (("embed_pictures", [noise(30, 30)]), ("embed_texts", TEXTS)):
        rows = getattr(half, embed)(inputs)
        assert rows.dtype == np.float32
        assert 0 < np.abs(rows - getattr(encoder, embed)(inputs)).max() < 0.02


def test_bf16_embeddings_have_the_same_bits_in_any_company(tmp_path):
    config = tiny_clip_config()
    config["model_cfg"]["vision_cfg"]["width"] = config["model_cfg"]["text_cfg"]["width"] = 256
    half = load(write_tiny_clip(tmp_path, config), "bf16")
    requests = [request(noise(150, 97, seed), BOXES[: 1 + seed]) for seed in range(7)]
    for embed, inputs in ((half.extract, requests), (half.embed_texts, 3 * TEXTS)):
        alone = [embed([one])[0] for one in inputs]
        np.testing.assert_array_equal(np.vstack(embed(inputs)), np.vstack(alone))


def test_an_overflow_is_an_error(encoder, monkeypatch):
    monkeypatch.setattr(encoder.model, "encode_text", lambda rows: torch.full((1, 16), torch.inf))
    with pytest.raises(PrimError, match="not finite"):
        encoder.embed_texts(["ball"])


@pytest.mark.parametrize(
    "tower", [{"ls_init_value": 0.5}, {"final_ln_after_pool": True}, {"pool_type": "avg"}]
)
def test_shortcuts_keep_the_embeddings_of_other_image_towers(tmp_path, tower):
    config = tiny_clip_config()
    config["model_cfg"]["vision_cfg"] |= tower | {"layers": 2}
    spec = write_tiny_clip(tmp_path, config)
    assert_matches_reference(spec, load(spec))
