"""What a corpus of questions says of itself reaches the dataset, its checks and its scores."""

import json
import shutil
from pathlib import Path

import pytest

import primtrain
from corpora import write_jsonl
from primprep.cli import main
from primschema import Dataset

NO_MODELS = ("--scorer", "labels", "--regions", "none")


def test_images_are_shared_only_if_the_manifest_says_so(effects, primprep, capsys):
    image = {"width": 20, "height": 20, "boxes": [{"box": [1, 1, 9, 9], "name": "cat"}]}
    rows = [
        {"image_id": n, "question": f"Is cat {n} in {split}?", "answer": "no", "split": split}
        | image
        for split, images in {"train": range(12), "test": range(8, 14)}.items()
        for n in images
    ]
    flags = ("--source", write_jsonl(Path("mine.jsonl"), rows), *NO_MODELS)

    def trained_on():
        return sum(len(Dataset("out").items(split)) for split in ("train", "val"))

    assert any("--shared-images" in warning for warning in effects("vqa", *flags)["warnings"])
    assert (trained_on(), "shared_images" in Path("out/manifest.json").read_text()) == (8, False)
    effects("vqa", *flags, "--shared-images")
    assert (trained_on(), Dataset("out").manifest.shared_images) == (12, True)
    assert main(["audit", "out"]) == 0
    assert "by design" in capsys.readouterr().out

    manifest = Dataset("out").manifest.model_copy(update={"shared_images": False})
    Path("out/manifest.json").write_text(manifest.to_json())
    for command, message in {"verify": "media with train", "audit": "Train shares"}.items():
        assert main([command, "out"]) == 1
        assert message in "".join(capsys.readouterr())


def test_closures_alternative_answers_are_scored(effects, sample):
    source = shutil.copytree(sample / "clevr", "clevr", ignore=shutil.ignore_patterns("images"))
    path = min(Path(source, "closure").iterdir())
    document = json.loads(path.read_text())
    document["questions"][0]["alternative_answer"] = 77
    path.write_text(json.dumps(document))
    effects("vqa", "--source", source, *NO_MODELS)

    items = Dataset("out").items("closure").to_pylist()
    rows = [{"item_id": item["item_id"], "answer": item["answers"][0]} for item in items]
    figures = primtrain.score("out", write_jsonl(Path("answers.jsonl"), rows)).metrics["closure"]
    assert figures["accuracy"] == 1
    assert figures["alternative_accuracy"] == pytest.approx(1 - 1 / len(items))
