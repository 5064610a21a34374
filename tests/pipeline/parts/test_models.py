import re

import numpy as np
import pytest
import torch

import primprep
from pipeline.parts.results import captions, computed, items
from primschema import PrimError, UserCodeError


def sizes(pictures):
    return torch.tensor([picture.size for picture in pictures], dtype=torch.bfloat16) // 8


@pytest.mark.parametrize("task", ["compositions", "vqa"])
def test_a_feature_model_gives_a_row_for_each_box(build, task):
    dataset = build(task, regions=lambda crops: [crop.size for crop in crops])
    assert dataset.manifest.feature_dim == 2
    for item in items(dataset):
        boxes = dataset.boxes(item)
        touched = np.ceil(boxes[:, 2:]) - np.floor(boxes[:, :2])
        np.testing.assert_array_equal(dataset.features(item), touched)


@pytest.mark.parametrize("task", ["compositions", "vqa", "tvg"])
def test_a_feature_model_is_recorded_estimated_and_reused(build, task):
    dry, dataset = build(task, regions=sizes, dry_run=True), build(task, regions=sizes)
    assert dataset.manifest.models["regions"].name.endswith(":sizes")
    assert dry.splits["train"]["items"] == dataset.manifest.splits["train"].items
    assert computed(build(task, regions=sizes)) == {}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda crops: np.ones(len(crops)), "one row for each picture"),
        (lambda crops: np.ones((len(crops), len(crops))), "after rows of width"),
        (lambda crops: np.full((len(crops), 2), np.nan), "NaN"),
        (lambda crops: np.full((len(crops), 2), 1e6), "float16"),
        (lambda crops: crops[0].absent, "AttributeError"),
    ],
)
def test_a_bad_feature_model_is_named_with_the_image(build, model, message):
    with pytest.raises(UserCodeError, match=rf"(?s)feature model .*{message}.*\.jpg"):
        build(regions=model)


def test_a_scorer_may_be_an_object_with_any_name(build):
    def moment(frames, queries):
        return [[len(query) + number for query in queries] for number in range(len(frames))]

    for item in items(build("tvg", scorer=moment)):
        expected = [len(item["text"]) + number for number in range(item["row_count"])]
        assert item["visual_similarity"] == expected


def tag(texts):
    for text in texts:
        words = re.findall(r"\w+", text)
        yield [{"text": word, "lemma": word, "upos": "NOUN", "xpos": "NN"} for word in words]


def parse(texts, first=0):
    """The second word modifies the third."""
    for tokens in tag(texts):
        heads = [{"head": 2 + first, "deprel": "dep"} for _ in tokens]
        heads[1] |= {"deprel": "amod", "upos": "ADJ"}
        heads[2] = {"head": first - 1, "deprel": "root"}
        yield [token | head for token, head in zip(tokens, heads, strict=True)]


def test_a_tagger_needs_no_relations_but_a_parser_does(build):
    item = items(build("vqa", tagger=tag))[0]
    assert item["words"] == re.findall(r"\w+", item["text"]) and set(item["xpos"]) == {"NN"}
    assert item["char_ends"][-1] == len(item["text"]) - 1
    with pytest.raises(UserCodeError, match="it has no head, deprel"):
        build(parser=tag)


def test_a_parser_finds_the_pairs_and_its_heads_are_checked(build, write_lines):
    source = write_lines(captions())
    dataset = build(source=source, parser=parse)
    pairs = {(item["modifier"], item["noun"]) for item in items(dataset)}
    assert pairs == {("red", "chair"), ("old", "chair")}
    assert primprep.audit_dataset(dataset).ok
    with pytest.raises(UserCodeError, match=r"(?s)or -1 for a root.*failed on: A red chair"):
        build(source=source, parser=lambda texts: parse(texts, first=1))


def test_a_misspelt_back_end_is_not_taken_for_a_module(build):
    for name in ("tim", "tim:resnet18"):
        with pytest.raises(PrimError, match="Did you mean timm"):
            build(regions=name)
