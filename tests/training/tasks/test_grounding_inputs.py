"""What a grounding model is given: similarities, pretrained word vectors and unknown words."""

import json
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import primtrain as api
from primschema import Dataset
from primtrain.data.batcher import Epoch, Request
from primtrain.data.effect_batches import QueryBatcher
from primtrain.data.vocabulary import MASK, PAD, SPECIAL_TOKENS, Vocabulary
from tiny_tokenizers import write_tiny_distilbert
from training.toy import read, write_dataset
from training.toy_effects import similar_world, video, video_world

QUICK = ("--device=cpu", "--model=span-conv", "--width=16", "--clips=4", "--depth=1")
QUICK += ("--learning-rate=0.02",)


@pytest.fixture(scope="module")
def similar(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("similar"), **similar_world(), task="tvg")


class Spy(nn.Module):
    """A user's model, which keeps its inputs."""

    seen = ()

    def __init__(self, config):
        super().__init__()
        self.logit = nn.Parameter(torch.zeros(()))

    def forward(self, words, features, counts):
        Spy.seen += ((words, features),)
        logits, spans = self.logit.expand(len(words), 1), torch.tensor([0.0, 1])
        return [api.MomentMap(logits, spans.expand(len(words), 1, 2), logits.isfinite())]


@pytest.mark.parametrize(
    ("flags", "reads"),
    [
        ([], True),
        (["--no-similarity"], False),
        (["--model=2d-tan", "--anchors=4"], False),
        (["--model=2d-tan", "--anchors=4", "--similarity"], True),
        (["--model=ms-2d-tan", "--anchors=4", "--similarity"], True),
    ],
)
def test_only_the_similarity_finds_these_moments(primtrain, similar, tmp_path, flags, reads):
    flags = (*QUICK, "--method=baseline", "--epochs=10", "--json", *flags)
    recall = json.loads(primtrain("run", similar, "--out", tmp_path, *flags).out)["test"]["R1@0.7"]
    assert recall > 80 if reads else recall < 60
    assert read(tmp_path, "run.json")["settings"]["similarity"] is reads


def test_a_run_is_not_scored_on_other_similarities(primtrain, refusal, similar, datasets, tmp_path):
    run, splits = tmp_path / "run", similar_world()
    primtrain("run", similar, "--out", run, *QUICK, "--epochs=1")
    assert "understates its sensitivity" in primtrain("eval", run, "--sensitivity").err
    splits["test"][0].items[0]["visual_similarity"].reverse()
    other = write_dataset(tmp_path / "other", **splits, task="tvg")
    assert "visual_similarity of" in refusal("eval", run, "--dataset", other)
    assert "differs in the similarities" in refusal(
        "run", other, "--out", run, *QUICK, "--epochs=1"
    )
    assert "has none" in refusal("run", datasets["tvg"], "--similarity", "--out", tmp_path / "new")


def test_similarities_are_standardised_within_each_video(tmp_path):
    train = [video(str(n), np.ones((n, 2)), n, ("a b", 0, 1)) for n in (2, 3)]
    train[0].items[0]["visual_similarity"] = [0.21, 0.23]
    train[1].items[0]["visual_similarity"] = [0.3] * 3
    dataset = Dataset(write_dataset(tmp_path, train, task="tvg"))
    table = dataset.items("train")
    batcher = QueryBatcher(dataset, table, Vocabulary.from_texts(table["words"]), similarity=True)
    features = batcher.batch(Request(np.arange(2))).inputs[1]
    assert features[..., 2].tolist() == [[-1, 1, 0], [0, 0, 0]]
    assert features[..., 0].tolist() == [[1, 1, 0], [1, 1, 1]]


def test_unknown_words_are_left_out_of_the_text_and_its_masks(tmp_path):
    queries = [("see zebra ball", 0, 1), ("ball see", 0, 1), ("zebra", 0, 1)]
    dataset = Dataset(write_dataset(tmp_path, [video("v", np.eye(2), 2, *queries)], task="tvg"))
    vocabulary, (ball, see) = Vocabulary([*SPECIAL_TOKENS, "ball", "see"]), (4, 5)
    for epoch in range(8):
        skipped, masked = (
            QueryBatcher(dataset, dataset.items("train"), vocabulary, skip_unknown=skip).batch(
                Request(np.arange(3), Epoch(0, epoch, with_masks=True))
            )
            for skip in (True, False)
        )
        assert masked.inputs[0][0].tolist() == [see, MASK, ball]
        assert skipped.inputs[0].tolist() == [[see, ball, PAD], [ball, see, PAD], [MASK, PAD, PAD]]
        for after, before in zip(skipped.masks.words, masked.masks.words, strict=True):
            assert after[0].tolist() == [*before[0, [0, 2]].tolist(), False]
            assert after[1:].tolist() == before[1:].tolist()


@pytest.mark.parametrize("asks", [False, True])
def test_a_users_model_gets_the_new_inputs_only_if_it_asks(tmp_path, monkeypatch, asks):
    splits = similar_world()
    splits["test"][0].items[0]["words"][0] = "zebra"
    dataset = write_dataset(tmp_path / "data", **splits, task="tvg")
    monkeypatch.setattr(Spy, "seen", ())
    new = {"similarity": True, "unknown_words": "skip"} if asks else {}
    api.train(dataset, model=Spy, method="baseline", epochs=1, out=tmp_path / "run", **new)
    assert {features.shape[2] for _, features in Spy.seen} == {4 + asks}
    assert any((words == MASK).any() for words, _ in Spy.seen) is not asks


def test_a_text_encoder_gives_frozen_vectors_for_every_split(primtrain, refusal, tmp_path):
    splits = video_world()
    splits["test"][0].items[0]["words"][2] = "Rolls"
    dataset = write_dataset(tmp_path / "data", **splits, task="tvg")
    encoder = write_tiny_distilbert(tmp_path / "encoder", ["see a ball box kite rolls"])
    run, flags = tmp_path / "run", (*QUICK, "--epochs=1", "--word-model", encoder)
    primtrain("run", dataset, "--out", run, *flags)
    assert read(run, "vocabulary.json")[4:] == ["a", "ball", "box", "kite", "rolls", "see"]
    vectors = load_file(run / "model.safetensors")["word_vectors.weight"]
    torch.testing.assert_close(vectors.norm(dim=1), torch.tensor([0.0] * 4 + [1] * 6))
    assert len(vectors[4:].unique(dim=0)) == 6

    assert "Choose one" in refusal("run", dataset, *flags, "--glove", run / "run.json")
    assert "must be a model like BERT" in refusal("run", dataset, "--word-model", run)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "transformers", None)
        assert "pip install transformers" in refusal("run", dataset, *flags)
        assert primtrain("eval", run, "--json").out == (run / "metrics.json").read_text()
