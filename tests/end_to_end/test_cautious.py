"""Images that are removed although no training item of theirs would have a held-out pair."""

import json
from pathlib import Path

import pyarrow.parquet as pq

from primschema import Dataset

OUT = Path("shards/compcoco")
MISSED = "A tall boy and a woman ride."
CROWDED = "A green tree, " * 101


def source(**special):
    phrases = [f"{a} {noun}." for a in ("Tall", "Old", "Green") for noun in ("van", "hut", "tree")]
    captions = {str(n): [phrases[n % len(phrases)]] for n in range(90)} | special
    splits = {"0": "test", "1": "val"}
    rows = ({"id": n, "captions": c, "split": splits.get(n, "train")} for n, c in captions.items())
    Path("mine.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "--regions", "none", "--source", "mine.jsonl"


def ids(split, out=OUT):
    return set(Dataset(out).items(split)["media_id"].to_pylist())


def test_cautious_removes_what_the_audit_counts(build, primprep):
    usual = source(missed=["An old van.", MISSED], no_item=["An old van.", "A bus in red."])
    build(*usual)
    check = primprep("audit", OUT)["checks"]["heldout_close"]
    assert (check["status"], check["figures"]) == ("note", {"captions": 2, "images": 2})
    before = ids("train")
    primprep("export-split", OUT)
    assert "not from a cautious build" in build(
        *usual, "--cautious", "--image-lists", "split.json", fails=True
    )

    counts = build(*usual, "--cautious")["counts"]["media"]
    assert counts["excluded_by_reason"] == {"held-out words close together": 2}
    assert before - ids("train") == {"missed", "no_item"}
    assert primprep("audit", OUT)["checks"]["heldout_close"]["status"] == "pass"


def test_cautious_with_a_larger_test_and_validation_pairs_can_be_shared(build, primprep):
    near = ["A wet road.", "Van, hut, tree: old, tall, green."]
    usual = source(missed=[MISSED], near=near)
    build(*usual, "--cautious", "--removed-images", "test", "--val-compositions")
    assert "missed" in ids("test")
    assert "near" in ids("val")
    checks = primprep("audit", OUT)["checks"]
    assert checks["heldout_close"]["status"] == checks["val_pairs_close"]["status"] == "pass"

    primprep("export-split", OUT)
    build(*usual, "--image-lists", "split.json", "--out", "again")
    assert all(ids(split, "again") == ids(split) for split in ("train", "val", "test"))
    assert Dataset("again").manifest.settings["cautious"]


def test_a_caption_with_too_many_pairs_is_dropped_but_still_removes_its_image(build, primprep):
    usual = source(
        clean=["An old van.", CROWDED],
        leaking=["An old van.", CROWDED + "and a red bus."],
        full=["A green tree, " * 100],
    )
    counts = build(*usual)["counts"]
    assert counts["text"]["dropped"] == 2
    assert counts["media"]["excluded_by_reason"] == {"held out": 1}
    assert ids("train") & {"clean", "leaking", "full"} == {"clean", "full"}
    assert CROWDED not in str(Dataset(OUT).media("train").to_pylist())

    primprep("pairs", "mine.jsonl", "--workers", "1")
    reasons = pq.read_table("pairs.rejects.parquet")["reason"].to_pylist()
    assert reasons == [f"{n} pairs, over the limit of 100 in a caption" for n in (101, 102)]
