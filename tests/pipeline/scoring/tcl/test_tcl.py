import pickle
import re
import subprocess
import sys
import weakref
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image

from devices import on_each_device
from pipeline.vision.pictures import picture
from primprep.scoring import tcl
from primprep.scoring.tcl import find_tcl
from primprep.scoring.tcl.scorer import Batching
from primprep.scoring.tcl.text import clean_query
from primschema.errors import PrimError
from tiny_tcl import VOCABULARY, tcl_state, write_tiny_tcl

PICTURES = [picture(seed=seed) for seed in range(7)]
TEXTS = ["The person moves left.", "a red door", "Blue", "", "a circle", "the person, moves-left"]


def find(folder, state=None, precision="fp32"):
    return find_tcl(write_tiny_tcl(folder, state).removeprefix("tcl:"), precision)


def load(folder, state=None, precision="fp32", device="cpu"):
    return pickle.loads(pickle.dumps(find(folder, state, precision))).load(device)


def test_the_entailment_head_wins_over_the_matching_head(tmp_path):
    state = tcl_state(stage="entailment")
    expected = load(tmp_path, state)(PICTURES, TEXTS)
    state |= {name: tensor for name, tensor in tcl_state().items() if "itm_head" in name}
    np.testing.assert_array_equal(load(tmp_path, state)(PICTURES, TEXTS), expected)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 2e-3), ("bf16", 1e-2)])
@on_each_device
def test_half_precision_is_close(tmp_path, precision, tolerance, device):
    exact = load(tmp_path)(PICTURES, TEXTS)
    scores = load(tmp_path, precision=precision, device=device)(PICTURES, TEXTS)
    assert scores.dtype == np.float32
    assert 0 < np.abs(scores - exact).max() < tolerance


def test_only_the_fusion_layers_run_once_a_pair(tmp_path):
    scorer, rows = load(tmp_path), Counter()
    scorer.batching, tower = Batching(3, 2), scorer.network.text_encoder
    for name, module in {
        "vision": scorer.network.visual_encoder,
        "keys": tower.fusion[0].crossattention.self["key"],
        "values": tower.fusion[1].crossattention.self["value"],
        "unimodal": tower.unimodal[0],
        "fusion": tower.fusion[0],
    }.items():
        module.register_forward_pre_hook(lambda _, x, name=name: rows.update({name: len(x[0])}))
    scorer(PICTURES, TEXTS)
    assert rows == {"vision": 7, "keys": 7, "values": 7, "unimodal": 5, "fusion": 35}


def test_pictures_are_not_kept(tmp_path):
    made, alive = [], []

    def frames():
        for _ in range(40):
            frame = Image.new("L", (8, 8))
            made.append(weakref.ref(frame))
            alive.append(sum(reference() is not None for reference in made))
            yield frame

    assert load(tmp_path)(frames(), ["red"]).shape == (40, 1)
    assert max(alive) <= 2


def test_no_pictures_no_texts_and_over_long_texts(tmp_path):
    scorer = load(tmp_path)
    assert scorer([], TEXTS).shape == (0, 6)
    assert scorer(iter(PICTURES), []).shape == (7, 0)
    scores = scorer(PICTURES[:1], ["xyz " * 21, "xyz " * 30, "xyz " * 20])[0]  # 64 positions.
    assert scores[0] == scores[1] != scores[2]


def test_scores_that_are_not_finite_are_refused(tmp_path):
    state = tcl_state()
    state["visual_encoder.norm.bias"][0] = torch.nan
    with pytest.raises(PrimError, match="not finite"):
        load(tmp_path, state)(PICTURES, TEXTS)


def test_queries_are_cleaned():
    assert (
        clean_query(' A (well-lit) Room;\the/she isn\'t "in"!\n')
        == "a well lit room he she isnt in"
    )
    assert clean_query(" ".join(map(str, range(40)))).split() == list(map(str, range(30)))


def test_an_unreachable_hub_names_the_remedy(tmp_path, monkeypatch):
    def unreachable(repository, name):
        raise PrimError(f"Cannot fetch {repository}.")

    monkeypatch.setattr(tcl, "hub_file", unreachable)
    (tmp_path / "checkpoint.pth").touch()
    with pytest.raises(PrimError, match=r"bert-base-uncased\. Copy its vocab\.txt to"):
        find_tcl(str(tmp_path / "checkpoint.pth"), "fp32")


@pytest.mark.parametrize(
    "content", [b"[CLS]\n[UNK]\n", b"\xff\xfe", "\n".join(VOCABULARY).lower().encode()]
)
def test_another_vocabulary_is_refused(tmp_path, content):
    write_tiny_tcl(tmp_path)
    (tmp_path / "vocab.txt").write_bytes(content)
    with pytest.raises(PrimError, match=r"vocab\.txt that the checkpoint was trained with"):
        find_tcl(str(tmp_path / "checkpoint.pth"), "fp32").load("cpu")


@pytest.mark.parametrize("layout", ["bare", "safetensors"])
def test_other_file_layouts(tmp_path, layout):
    from safetensors.torch import save_file

    expected, path = load(tmp_path)(PICTURES, TEXTS), tmp_path / f"other.{layout}"
    if layout == "safetensors":
        save_file(tcl_state(), path)
    else:
        torch.save(tcl_state(), path)
    scores = find_tcl(str(path), "fp32").load("cpu")(PICTURES, TEXTS)
    np.testing.assert_array_equal(scores, expected)


@pytest.mark.parametrize(
    ("removed", "message"),
    [
        ("itm_head", r"missing \(itm_head"),
        (r"blocks\.1\.norm2\.bias", "1 missing"),
        (r"layer\.1\.", "missing"),
        (r"layer\.3\.crossattention", "missing"),
        ("crossattention", "no text layer attends"),
        ("visual_encoder", "not a TCL checkpoint: it lacks"),
    ],
)
def test_missing_weights_are_refused(tmp_path, removed, message):
    state = {name: tensor for name, tensor in tcl_state().items() if not re.search(removed, name)}
    with pytest.raises(PrimError, match=message):
        load(tmp_path, state)


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("cls_head.2.weight", (2, 128), "another shape"),
        ("visual_encoder.pos_embed", (1, 7, 128), "another shape"),
        ("visual_encoder.blocks.0.ls1.gamma", (128,), "no place for"),
        ("visual_encoder.patch_embed.proj.weight", (96, 3, 16, 16), "attention heads"),
    ],
)
def test_another_network_is_refused(tmp_path, name, shape, message):
    with pytest.raises(PrimError, match=message):
        load(tmp_path, tcl_state(stage="entailment") | {name: torch.zeros(shape)})


def test_a_checkpoint_cannot_run_code(tmp_path):
    class TouchesMarker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(PrimError, match="cannot be read as a checkpoint"):
        load(tmp_path, tcl_state() | {"hook": TouchesMarker()})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("argument", ["", "absent.pth"])
def test_without_a_checkpoint_the_error_says_what_works(argument):
    with pytest.raises(PrimError, match=r"uta-smile/TCL.*scorer='clip'.*scorer='moment'"):
        find_tcl(argument, "fp32")


def test_the_record_follows_the_content_and_not_the_place(tmp_path):
    backend = find(tmp_path / "a")
    assert find(tmp_path / "b").record == backend.record
    assert find(tmp_path / "b", tcl_state(seed=1)).record != backend.record
    assert find(tmp_path / "b", precision="fp16").record != backend.record
    (tmp_path / "a" / "vocab.txt").write_text("\n".join(reversed(VOCABULARY)))
    assert find_tcl(str(tmp_path / "a" / "checkpoint.pth"), "fp32").record != backend.record
    with pytest.raises(PrimError, match="not the file that the build began with"):
        backend.load("cpu")


def test_finding_tcl_and_importing_the_video_decoder_import_no_torch(tmp_path):
    code = (
        "import sys, primprep.vision.video; from primprep.scoring.tcl import find_tcl; "
        "find_tcl(sys.argv[1], 'fp32'); print('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", code, write_tiny_tcl(tmp_path).removeprefix("tcl:")]
    assert subprocess.check_output(command, text=True).strip() == "False"
