"""A layer of negatives: made, read, audited, reported and exported."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import webdataset

import primprep as api
import primtrain
from primschema import Dataset, DatasetError, PrimError
from primschema.negatives import blind_credits, evaluation_pairs, read_negatives
from primschema.negatives.reader import flattened
from primschema.writer import seal
from tiny_tokenizers import tiny_tokenizer, write_tiny_distilbert

RELEASED = Path(__file__).parents[1] / "training/format1"


@pytest.fixture(scope="module")
def common(world, scheduler, tmp_path_factory):
    return {"source": world, "scheduler": scheduler, "cache": tmp_path_factory.mktemp("cache")}


@pytest.fixture(scope="module")
def built(common, tmp_path_factory):
    out = tmp_path_factory.mktemp("negatives") / "set"
    settings = {"regions": "none", "episodes": 4, "shard_size": 25, "layers": ["negatives"]}
    return api.build_compositions("compcoco", out=out, **settings, **common)


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copytree(built.root, tmp_path / "set")


def negatives(dataset, split):
    return flattened(read_negatives(dataset, split)).to_pylist()


def tamper(folder, split, edit):
    """Change the first shard's rows, and seal them as if they had been written so."""
    name = f"layers/negatives/{split}/texts-00000.parquet"
    table = pq.read_table(folder / name)
    rows = table.to_pylist()
    edit(rows)
    pq.write_table(pa.Table.from_pylist(rows, table.schema), folder / name)
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["files"][name] = seal(folder / name).model_dump()
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_every_text_has_a_row_and_is_counted(built, primprep):
    assert primprep("verify", built.root)["ok"]
    for split, counts in built.manifest.layers["negatives"].statistics.items():
        rows = read_negatives(built, split).to_pylist()
        assert (
            len(rows)
            == counts["texts"]
            == len(built.media(split)["texts"].combine_chunks().flatten())
        )
        assert sum(not row["negatives"] for row in rows) == counts["without"] < len(rows) / 2
        assert len(negatives(built, split)) == sum(counts["kinds"].values())
        assert len(evaluation_pairs(built, split)) == sum(counts["evaluation"].values())
    assert "With no negative" in Path(built.path("README.md")).read_text()


def test_the_evaluation_pairs_are_balanced(built):
    pairs = evaluation_pairs(built, "test").to_pydict()
    assert len(set(pairs["item_id"])) == len(pairs["item_id"]) > 50
    assert {"seen", "novel"} <= set(pairs["novelty"])
    choices = list(zip(pairs["text"], pairs["negative"], strict=True))
    assert {each.mean() for each in blind_credits(built, choices, pairs["media_id"]).values()} == {
        0.5
    }
    assert not evaluation_pairs(built, "train")


def test_adding_it_again_reuses_the_cache_and_rewrites_nothing(built, copy, common):
    again = api.add_layer(copy, "negatives", **common)
    assert again.manifest == built.manifest
    assert not any(stage.computed_partitions for stage in again.stages)
    other = api.add_layer(copy, "negatives", **common | {"source": None}, seed=1, per_kind=1)
    assert negatives(other, "train") != negatives(built, "train")
    assert "without the corpus's boxes" in other.manifest.layers["negatives"].warnings[0]


@pytest.mark.slow
def test_a_box_keeps_its_object_out_of_the_negatives(built, copy, common, tmp_path):
    assert any(
        "horse" in n["negative"] and "horse" not in n["text"] for n in negatives(built, "train")
    )
    source = shutil.copytree(common["source"], tmp_path / "world")
    for file in source.rglob("instances_*.json"):
        coco = json.loads(file.read_text())
        for category in coco["categories"]:
            category["name"] = "pony"
        file.write_text(json.dumps(coco))
    dataset = api.add_layer(copy, "negatives", **common | {"source": source})
    assert all(
        "horse" in n["text"] for n in negatives(dataset, "train") if "horse" in n["negative"]
    )


def test_a_loader_gives_each_item_the_negatives_of_its_text(built):
    stored = {(r["media_id"], r["text_id"]): r for r in read_negatives(built, "val").to_pylist()}
    items = primtrain.ShardDataset(built, "val", layers=["negatives"], columns=["negatives"])
    for item in items:
        assert item["negatives"] == stored[item["media_id"], item["text_id"]]["negatives"]
    first = built.item("val", 0)
    assert built.layer("negatives").read("val", first) == {"negatives": items[0]["negatives"]}


def test_the_audit_finds_a_leak_and_a_shortcut(copy, primprep):
    checks = primprep("audit", copy)["checks"]
    assert checks["negatives_heldout"]["status"] == checks["negatives_blind"]["status"] == "pass"

    def add(text, evaluation):
        new = {"text": text, "kind": "add_object", "changes": [], "evaluation": evaluation}
        return lambda rows: rows[0]["negatives"].append(new)

    tamper(copy, "train", add("The kitten on the mat is black.", False))
    tamper(copy, "test", add("a very " * 20 + "long text", True))
    findings = {each.check: each for each in api.audit_dataset(copy).findings}
    assert findings["negatives_heldout"].status == "fail"
    assert findings["negatives_heldout"].examples[0].startswith("black cat in train")
    assert findings["negatives_blind"].status == "warn"
    assert "its changes do not explain" in str(api.verify_dataset(copy))


def test_the_report_marks_the_changes_and_keeps_text_as_text(copy, primprep, common):
    def add_markup(rows):
        for row in rows:
            for each in (row, *row["negatives"]):
                each["text"] += "<script>"

    for split in ("val", "test"):
        tamper(copy, split, add_markup)
    primprep("report", copy, "--source", common["source"], "--out", "page.html")
    section = (
        Path("page.html").read_text().partition('id="negatives"')[2].partition("</section>")[0]
    )
    assert section.count("<ins>") > 3 and section.count("<img") > 2
    assert "&lt;script&gt;" in section and "<script>" not in section


def test_an_export_carries_them(copy, common, tmp_path):
    dataset = api.add_layer(copy, "images", **common)
    stored = {(r["media_id"], r["text_id"]): r for r in read_negatives(dataset, "val").to_pylist()}
    export = api.export_dataset(dataset, out=tmp_path / "out")
    for sample in webdataset.WebDataset(export.tars("val"), shardshuffle=False):
        fields = json.loads(sample["json"])
        row = stored.pop((fields["media_id"], fields["text_id"]))
        assert (sample["txt"].decode(), fields["negatives"]) == (row["text"], row["negatives"])
    assert not stored


@pytest.mark.slow
def test_a_masked_model_chooses_the_words(built, copy, common, tmp_path):
    from transformers import DistilBertConfig, DistilBertForMaskedLM

    texts = built.items("train", ["text"])["text"].to_pylist()
    tokenizer = tiny_tokenizer("wordpiece", texts, merges=500)
    shape = {"dim": 8, "hidden_dim": 8, "n_layers": 1, "n_heads": 1}
    model = DistilBertForMaskedLM(DistilBertConfig(vocab_size=len(tokenizer), **shape))
    with torch.no_grad():
        model.vocab_projector.bias[tokenizer.convert_tokens_to_ids("green")] = 1000
    for part in (tokenizer, model):
        part.save_pretrained(tmp_path / "fond_of_green")

    filler = f"mlm:{tmp_path / 'fond_of_green'}"
    dataset = api.add_layer(copy, "negatives", filler=filler, device="cpu", **common)
    assert dataset.manifest.layers["negatives"].models["filler"].name == "mlm:fond_of_green"
    replaced = [each for each in negatives(dataset, "train") if each["kind"] == "replace_attribute"]
    assert replaced and all("green" in each["negative"].lower() for each in replaced)

    headless = write_tiny_distilbert(tmp_path / "headless", texts)
    with pytest.raises(PrimError, match="layers that predict a word"):
        api.add_layer(copy, "negatives", filler=f"mlm:{headless}", device="cpu", **common)


@pytest.mark.parametrize("name", ["dataset", "tvg"])
def test_a_dataset_of_the_first_release_can_have_them(name, primprep, scheduler):
    shutil.copytree(RELEASED / name, "old")
    with pytest.raises(DatasetError, match="primprep add negatives"):
        read_negatives(Dataset("old"), "train")
    primprep("add", "negatives", "old", "--scheduler", scheduler)
    assert primprep("verify", "old")["ok"]
    assert "too few to tell models" in Dataset("old").manifest.layers["negatives"].warnings[-1]
    assert "negatives_blind" in {each.check for each in api.audit_dataset("old").findings}
    texts = Dataset("old").items("train", ["text"])["text"].to_pylist()
    assert set(read_negatives(Dataset("old"), "train")["text"].to_pylist()) == set(texts)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["negatives", "vqa"], "A question is not true or false"),
        (["negatives", "dataset", "--filler", "bert"], "neither rules nor mlm"),
        (["negatives", "dataset", "--filler", "mlm:."], "has no config.json"),
        (["images", "dataset", "--per-kind", "3"], "is for a layer of negatives"),
    ],
)
def test_mistakes_are_named(arguments, message, primprep, scheduler):
    shutil.copytree(RELEASED / arguments[1], arguments[1])
    assert message in primprep("add", *arguments, "--scheduler", scheduler, fails=True)
