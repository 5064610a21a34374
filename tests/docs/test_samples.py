"""Each page's Python samples run, in order, in a folder with a small sample corpus.

A block with a title is a file, which is written and not run. The tutorial has its own test.
"""

from functools import partial
from pathlib import Path

import pytest

import primprep
import primprep.cli
from manual import PAGES, ROOT, blocks, calls, shown
from primprep.sample import write_sample
from primschema import Dataset
from tiny_clip import write_tiny_clip
from tiny_models import write_tiny_resnet
from tiny_tokenizers import tiny_tokenizer

BUILDS = ("build_compositions", "build_effects", "build_dataset", "add_layer")


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "sample"
    write_sample(folder, count=40, seed=0, parts=["coco", "clevr", "charades"])
    write_tiny_clip(folder / "clip")
    return folder


@pytest.fixture
def run_page(sample, scheduler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRIMPREP_CACHE", str(sample.parent / "cache"))
    Path("sample").symlink_to(sample)

    def on_one_cluster(build, *arguments, **keywords):
        """Starting workers for each build would take most of the time."""
        cluster = {} if "client" in keywords else {"scheduler": scheduler}
        return build(*arguments, **keywords, **cluster)

    for name in BUILDS:
        monkeypatch.setattr(primprep, name, partial(on_one_cluster, getattr(primprep, name)))

    def run(name):
        page, variables = ROOT / "docs" / name, {"__name__": "__main__"}
        for title, text in blocks(page, "csv"):
            Path(title).write_text(text)
        for title, code in blocks(page, "python"):
            compiled = compile(code, name, "exec")
            if title:
                Path(title).write_text(code)
            else:
                exec(compiled, variables)
        return variables

    return run


def test_no_other_page_has_samples():
    with_samples = {page.stem for page in PAGES if any(not t for t, _ in blocks(page, "python"))}
    tested = {
        "tutorial",
        "effects",
        "python",
        "streaming",
        "masks",
        "extending",
        "layers",
        "negatives",
    }
    assert with_samples == tested


def test_effects(run_page):
    dataset = primprep.build_effects(
        "tvg", source="sample", scorer="clip:local-dir:sample/clip", mask_epochs=4
    )
    masks = run_page("effects.md")["masks"]
    assert masks.u[0] == pytest.approx(dataset.item("train", 0)["masks"][3]["u"])


def test_python(run_page):
    variables = run_page("python.md")
    assert variables["model"].regions.weight.grad.abs().sum() > 0
    first, second = (Dataset(f"shards/fold-{fold}").manifest.settings for fold in (1, 2))
    assert first["heldout_pairs"] != second["heldout_pairs"]

    variables = run_page("streaming.md")  # It goes on from that page.
    assert len(variables["rest"]) == len(variables["stream"]) - 2
    assert variables["rest"][-1]["item_id"] == variables["batch"]["item_id"]


def test_masks(run_page, tmp_path):
    regions = write_tiny_resnet(tmp_path / "resnet")
    options = {"scorer": "labels", "regions": regions, "layers": ["images"]}
    dataset = primprep.build_effects("vqa", source="sample", out="shards/vqa", **options)
    texts = dataset.items("train")["text"].to_pylist()
    tiny_tokenizer("wordpiece", texts).save_pretrained("tokenizer")
    variables = run_page("masks.md")
    assert (variables["ids"] == variables["tokenizer"].mask_token_id).any()
    assert (variables["pixels"] != variables["batch"]["image"]).any()
    assert variables["patches"].visual.invariant.shape == (8, 196)


def test_extending(run_page, scheduler, capsys):
    assert 0 <= run_page("extending.md")["run"].metrics["test"]["accuracy"] <= 1
    assert {"48", "Ben"} <= set(capsys.readouterr().out.splitlines())

    (line,) = shown(ROOT / "docs/extending.md")
    assert primprep.cli.main([*calls(line)[0][1:], "--scheduler", scheduler]) == 0
    assert Dataset("shards/compcoco").manifest.feature_dim == 16


def test_layers(run_page):
    variables = run_page("layers.md")
    assert min(variables["image"].size) == min(variables["item"]["image"].size) == 48
    assert variables["lengths"]["characters"][0].as_py() == len(variables["item"]["text"])


def test_negatives(run_page):
    variables = run_page("negatives.md")
    assert variables["texts"]["text"][0].as_py() == variables["item"]["text"]
