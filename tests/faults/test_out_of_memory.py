"""Networks that raise what a full GPU would. The back ends' own tests have more such cases."""

from pathlib import Path

import numpy as np
import pytest
import torch

from faults.outcomes import content
from pipeline.vision.pictures import picture
from primprep.scoring.tcl import find_tcl
from primprep.vision.inference.batches import in_fitting_batches
from primprep.vision.timm.network import TimmC4
from primschema import Dataset, PrimError
from tiny_tcl import write_tiny_tcl

OUT = Path("shards/compcoco")
PICTURES = [picture(seed=seed) for seed in range(7)]
TEXTS = ["the person moves left", "a red door", "blue", "a circle", "the green square"]


def run_out(*_, **__):
    raise torch.OutOfMemoryError


def test_no_input_is_lost_or_repeated_when_memory_shrinks_midway():
    size, room = 8, iter([8, 5, 5, 2, 2, 2, 2])

    def shrink(failed):
        nonlocal size
        size = failed // 2
        return True

    batches = in_fitting_batches(
        iter(range(17)),
        lambda batch: batch if len(batch) <= next(room) else run_out(),
        size=lambda: size,
        shrink=shrink,
        smallest_batch="one",
    )
    assert list(batches) == [[*range(8)], [8, 9, 10, 11], [12, 13], [14, 15], [16]]


@pytest.mark.parametrize(
    ("part", "room"), [("pictures", 2), ("pairs", 3), ("texts", 1), ("pairs", 0)]
)
def test_tcl_takes_fewer_pictures_and_then_fewer_texts(tmp_path, part, room):
    scorer = find_tcl(write_tiny_tcl(tmp_path).removeprefix("tcl:"), "fp32").load("cpu")
    expected, tower = scorer(PICTURES, TEXTS), scorer.network.text_encoder
    modules = {
        "pictures": scorer.network.visual_encoder,
        "texts": tower.unimodal[0],
        "pairs": tower.fusion[0],
    }
    modules[part].register_forward_pre_hook(lambda _, x: run_out() if len(x[0]) > room else None)
    if room:
        np.testing.assert_allclose(scorer(iter(PICTURES), TEXTS), expected, atol=1e-6)
    else:
        with pytest.raises(PrimError, match=r"one picture against one text.*device='cpu'"):
            scorer(PICTURES, TEXTS)


@pytest.mark.slow
def test_a_build_goes_on_in_smaller_batches_or_stops_and_resumes(build, monkeypatch):
    build("--cache", "roomy", "--out", "roomy-out")
    head, refused = TimmC4.head, []

    def cramped(network, pooled):
        if len(pooled) > 2:
            refused.append(len(pooled))
            run_out()
        return head(network, pooled)

    with monkeypatch.context() as gpu:
        gpu.setattr(TimmC4, "head", cramped)
        build("--cache", "cramped", "--out", "cramped-out")
    assert refused
    roomy, small = Dataset("roomy-out"), Dataset("cramped-out")
    features = (np.vstack(d.features_of(d.items("train").to_pylist())) for d in (roomy, small))
    np.testing.assert_allclose(*features, rtol=2e-3, atol=1e-4)

    for method, message in (("to", "the model of the stage regions"), ("head", "one image of")):
        with monkeypatch.context() as gpu:
            gpu.setattr(TimmC4, method, run_out)
            assert f"too little free memory for {message}" in build(fails=True)
    build()
    assert content(OUT) == content("roomy-out")
