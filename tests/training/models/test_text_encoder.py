import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional as F

from primtrain.data.vocabulary import CLS, MASK, PAD, SEP, SPECIAL_TOKENS
from primtrain.models import ModelConfig
from primtrain.models.layers.text_encoder import TextEncoder
from tiny_tokenizers import write_tiny_distilbert
from training.toy import BRIEFLY

WORDS = ("a", "red", "kite", "flies")


@pytest.fixture(scope="module")
def encoder_folder(tmp_path_factory):
    texts = ["a red green blue white ball box kite rolls stands flies there"]
    return write_tiny_distilbert(tmp_path_factory.mktemp("encoder"), texts)


def test_each_word_gets_its_first_piece_as_the_encoder_reads_the_plain_text(encoder_folder):
    from transformers import AutoTokenizer

    shape = {"vocabulary_size": 8, "feature_dim": 0, "width": 6, "dropout": 0.5}
    tokens = (*SPECIAL_TOKENS, *WORDS)
    config = ModelConfig(name="", vocabulary=tokens, text_encoder=encoder_folder, **shape)
    model = TextEncoder(config).train()
    found = model(torch.tensor([[CLS, 4, 5, 6, 7, SEP], [CLS, 6, MASK, 5, SEP, PAD]]))

    tokenizer = AutoTokenizer.from_pretrained(encoder_folder)
    for row, words in zip(found, [list(WORDS), ["kite", "[MASK]", "red"]], strict=True):
        encoded = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        assert encoded["input_ids"].shape[1] > len(words) + 2
        firsts = [0, *(encoded.word_ids().index(n) for n in range(len(words))), -1]
        hidden = model.encoder(encoded["input_ids"])[0][0, firsts]
        torch.testing.assert_close(row[: len(firsts)], model.projection(F.normalize(hidden)))


@pytest.mark.parametrize("model", ["vlbert", "lxmert"])
def test_a_run_leaves_the_encoder_as_it_was_and_scores_again_from_elsewhere(
    primtrain, toy_dataset, encoder_folder, tmp_path, monkeypatch, model
):
    monkeypatch.chdir(encoder_folder)
    flags = ("--text-encoder", ".", "--model", model, "--episodes", "2", *BRIEFLY)
    primtrain("run", toy_dataset, "--out", tmp_path, *flags)
    before, after = load_file("model.safetensors"), load_file(tmp_path / "model.safetensors")
    assert all(torch.equal(after[f"pretrained.encoder.{name}"], before[name]) for name in before)
    monkeypatch.chdir(tmp_path)
    assert primtrain("eval", tmp_path, "--json").out == (tmp_path / "metrics.json").read_text()


def test_a_folder_with_no_model_is_refused(refusal, toy_dataset, tmp_path):
    flags = ("--out", tmp_path / "run", "--text-encoder", tmp_path)
    assert "must be a model like BERT" in refusal("run", toy_dataset, *flags)
