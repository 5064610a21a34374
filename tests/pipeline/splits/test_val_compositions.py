from itertools import product
from pathlib import Path

import numpy as np

import primprep
from corpora import write_jsonl
from primprep.splits.val_compositions import Tagged, compositions_of

VERBS = ("opens", "holds", "throws", "washes", "takes", "closes", "drops", "cleans")
NOUNS = ("door", "box", "book", "cup", "bag", "towel", "window", "laptop")


def test_a_text_has_compositions_of_five_kinds():
    lemmas = ["person", "open", "old", "closet", "door", "slowly", "sit", "on", "bed"]
    tags = ["NN", "VBZ", "JJ", "NN", "NN", "RB", "VBZ", "IN", "NN"]
    assert {" ".join(pair) for pair in compositions_of(Tagged(lemmas, tags))} == {
        *("open closet", "open door", "sit bed"),
        *("old closet", "closet door", "open slowly", "on bed"),
    }


def test_training_and_the_test_lack_the_held_out_compositions(tmp_path, monkeypatch, scheduler):
    monkeypatch.chdir(tmp_path)
    texts = [f"he {verb} the {noun}" for verb, noun in product(VERBS, NOUNS)]
    videos = {f"train{n}": ("train", [text, "he laughs"]) for n, text in enumerate(texts)}
    videos |= {f"test{n}": ("test", [text]) for n, text in enumerate(texts[::2])}
    queries = [
        {"video_id": name, "split": split, "query": text, "start": 0, "end": 1, "duration": 4}
        for name, (split, own) in videos.items()
        for text in own
    ]
    np.savez("clips.npz", **{name: np.eye(2) + n for n, name in enumerate(videos)})
    source = write_jsonl(Path("queries.jsonl"), queries)
    options = {"task": "tvg", "source": source, "features": "clips.npz", "scheduler": scheduler}
    plain = primprep.build_effects(**options, out="plain")
    built = primprep.build_effects(**options, out="held", val_compositions=True)

    def found(dataset, split):
        rows = dataset.items(split, ["lemmas", "xpos"]).to_pylist()
        return [{" ".join(pair) for pair in compositions_of(Tagged(**row))} for row in rows]

    held_out = set(built.manifest.settings["val_pairs"])
    assert len(held_out) == 15
    assert set().union(*found(built, "val_composition")) == held_out
    for split in ("train", "val", "test"):
        assert not any(pairs & held_out for pairs in found(built, split))
    trained = {lemma for row in built.items("train")["lemmas"].to_pylist() for lemma in row}
    assert trained >= {word for pair in held_out for word in pair.split()}

    assert built.items("test").equals(plain.items("test"))
    assert sum(split.items for split in built.manifest.splits.values()) == len(queries)
    assert "val_pairs" not in plain.manifest.settings
    assert {each.status for each in primprep.audit_dataset(built).findings[:2]} == {"pass"}
