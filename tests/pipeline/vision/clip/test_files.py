import json
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import open_clip
import pytest
import torch
from safetensors.torch import load_file, save_file

from primprep.scoring import find_scorer
from primprep.vision.clip import find_clip
from primschema._shared.pretrained.clip import open_clip_files
from primschema._shared.pretrained.clip.open_clip_files import (
    CONFIG_FILE,
    DEFAULT_REPOSITORY,
    WEIGHTS_FILES,
    look_up,
)
from primschema._shared.pretrained.clip.open_clip_model import ignores_padding
from primschema.errors import PrimError
from tiny_clip import tiny_clip_config, write_tiny_clip

SAFE, PICKLED = WEIGHTS_FILES
REMEDIES = r"primprep models fetch.*clip:local-dir:DIR.*labels.*moment"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clip")
    write_tiny_clip(folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


class Hub:
    """A cache that a test fills, in front of a hub that cannot be reached."""

    def __init__(self, cache):
        self.cache, self.requests = cache, 0

    def refuse(self, *_, **__):
        self.requests += 1
        raise ConnectionError("no network")

    def add(self, repository, folder, absent=()):
        root, revision = self.cache / f"models--{repository.replace('/', '--')}", "0" * 40
        shutil.copytree(folder, root / "snapshots" / revision)
        (root / "refs").mkdir()
        (root / "refs" / "main").write_text(revision)
        (root / ".no_exist" / revision).mkdir(parents=True)
        for name in absent:
            (root / ".no_exist" / revision / name).touch()


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path / "hub")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(hub.cache))
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", hub.refuse)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.refuse)
    return hub


def find(folder):
    return find_clip(f"local-dir:{folder}", "fp32")


def embed(backend):
    return backend.load("cpu").embed_texts(["a red cube"])


def test_the_record_follows_the_content_and_not_the_place(original, folder):
    record = find(original).record
    assert find(folder).record == record
    assert find_clip(f"local-dir:{folder}", "bf16").record != record
    config = tiny_clip_config() | {"preprocess_cfg": {"resize_mode": "squash"}}
    (folder / CONFIG_FILE).write_text(json.dumps(config))
    assert find(folder).record != record
    write_tiny_clip(folder, seed=1)
    assert find(folder).record.weights_sha256 != record.weights_sha256


def test_files_on_disk_are_found_without_torch(hub, folder, monkeypatch):
    hub.add(DEFAULT_REPOSITORY, folder)
    monkeypatch.setenv("HF_HUB_CACHE", str(hub.cache))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    script = (
        "import sys; from primprep.vision.clip import find_clip;"
        "[find_clip(argument, 'fp32') for argument in sys.argv[1:]];"
        "print({'torch', 'open_clip'} & set(sys.modules))"
    )
    arguments = ["", f"hf-hub:{DEFAULT_REPOSITORY}", f"local-dir:{folder}"]
    assert subprocess.check_output([sys.executable, "-c", script, *arguments]) == b"set()\n"


def test_the_default_is_what_open_clip_lists_for_openai():
    listed, repository, names = look_up("ViT-B-32", "openai")
    assert (repository, names) == (DEFAULT_REPOSITORY, WEIGHTS_FILES)
    assert open_clip_files.default_config().model_cfg == listed.model_cfg
    assert listed.model_cfg["quick_gelu"] is True
    defaults = open_clip.transform.PreprocessCfg()
    assert all(getattr(defaults, key) == value for key, value in listed.preprocess_cfg.items())
    assert all(getattr(defaults, k) == v for k, v in open_clip_files.DEFAULT_PREPROCESSING.items())


def test_every_name_of_the_default_is_one_model(hub, folder):
    hub.add(DEFAULT_REPOSITORY, folder)
    default = find_clip("", "fp32")
    assert default.is_same_model(find_clip("ViT-B-32:openai", "fp32"))
    assert not default.is_same_model(find_clip("", "bf16"))
    assert not default.is_same_model(find(folder))  # The same weights, with another architecture.


def test_published_weights_bring_their_activation_and_preprocessing():
    laion, *_ = look_up("ViT-B-32", "laion2b_s34b_b79k")
    siglip, *_ = look_up("ViT-B-16-SigLIP", "webli")
    assert not laion.model_cfg.get("quick_gelu")
    assert siglip.preprocess_cfg["resize_mode"] == "squash"
    assert siglip.preprocess_cfg["mean"] == (0.5, 0.5, 0.5)
    assert ignores_padding(laion)
    assert not ignores_padding(siglip)


def test_every_published_image_model_resolves():
    for model, tag in open_clip.list_pretrained():
        if "vision_cfg" in open_clip.get_model_config(model):
            config, repository, _ = look_up(model, tag)
            assert repository.count("/") == 1
            if open_clip.get_pretrained_cfg(model, tag).get("quick_gelu"):
                assert config.model_cfg["quick_gelu"]


def test_a_tag_runs_with_the_activation_it_was_trained_with(hub, folder, monkeypatch):
    hub.add("lab/tiny", folder)
    tag = {"hf_hub": "lab/tiny/", "quick_gelu": True}
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "Tiny", {"quick": tag})
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "Tiny", tiny_clip_config()["model_cfg"])
    by_tag = embed(find_clip("Tiny:quick", "fp32"))
    assert np.abs(by_tag - embed(find(folder))).max() > 1e-4

    config = tiny_clip_config()
    config["model_cfg"]["quick_gelu"] = True
    (folder / CONFIG_FILE).write_text(json.dumps(config))
    np.testing.assert_array_equal(by_tag, embed(find(folder)))


def test_a_cached_repository_of_torch_weights_loads_offline(hub, original, folder):
    torch.save(load_file(folder / SAFE), folder / PICKLED)
    (folder / SAFE).unlink()
    hub.add("lab/tiny", folder, absent=[SAFE])
    np.testing.assert_array_equal(
        embed(find_clip("hf-hub:lab/tiny", "fp32")), embed(find(original))
    )
    assert hub.requests == 0


def test_an_unreachable_hub_is_tried_once(hub):
    with pytest.raises(PrimError, match=rf"Cannot fetch {DEFAULT_REPOSITORY}.*{REMEDIES}"):
        find_scorer("clip", "fp32")
    assert hub.requests == 1


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("ViT-B-32", r"names no weights\. Did you mean clip:ViT-B-32:openai\?"),
        ("ViT-B/16", r"Did you mean clip:ViT-B-16:openai\?"),
        ("vit-b-16-siglip:webli", r"Did you mean clip:ViT-B-16-SigLIP:webli\?"),
        ("ViT-B-32:opnai", r"Did you mean clip:ViT-B-32:openai\?"),
        ("google/siglip-base-patch16-224", r"mean clip:hf-hub:google/siglip-base-patch16-224\?"),
        ("hf-hub:google/siglip-base-patch16", r"mean clip:hf-hub:google/siglip-base-patch16-224"),
        ("tests", r"Did you mean clip:local-dir:tests\?"),
        ("local-dir:", "names no weights"),
        ("ViT-B-32:nothing", "Its tags are openai"),
        ("Nothing:openai", "list_pretrained"),
        ("hf-hub:not a name", "Cannot fetch"),
        ("ViT-B-16-SigLIP:webli", "Cannot fetch timm/ViT-B-16-SigLIP"),
    ],
)
def test_refusals(argument, message, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[4])
    with pytest.raises(PrimError, match=message):
        find_clip(argument, "fp32")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (SAFE, Path.unlink, f"no {SAFE}"),
        (SAFE, lambda path: path.write_bytes(path.read_bytes()[:-9]), "Cannot read the weights"),
        (CONFIG_FILE, Path.unlink, f"no {CONFIG_FILE}"),
        (CONFIG_FILE, lambda path: path.write_text("{"), "not an open_clip model's"),
        (CONFIG_FILE, lambda path: path.write_text('{"model_cfg": {}}'), "vision_cfg"),
    ],
)
def test_a_damaged_folder_never_gives_a_random_model(folder, name, damage, message):
    damage(folder / name)
    with pytest.raises(PrimError, match=message):
        find(folder)


def test_a_missing_tokenizer_is_noticed_before_loading(folder):
    config = tiny_clip_config()
    config["model_cfg"]["text_cfg"]["hf_tokenizer_name"] = "lab/tokenizer"
    (folder / CONFIG_FILE).write_text(json.dumps(config))
    with pytest.raises(PrimError, match=r"no tokenizer\.json"):
        find(folder)


def test_weights_that_change_or_lack_a_layer_do_not_load(folder):
    backend = find(folder)
    weights = {name: tensor.clone() for name, tensor in load_file(folder / SAFE).items()}
    del weights["visual.proj"]
    save_file(weights, folder / SAFE)
    with pytest.raises(PrimError, match="not the file that the build began with"):
        backend.load("cpu")
    with pytest.raises(PrimError, match=r"cannot load.*visual\.proj"):
        find(folder).load("cpu")
