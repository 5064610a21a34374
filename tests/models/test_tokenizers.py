"""Word masks on the pieces of published tokenizers."""

import pytest
from transformers import AutoTokenizer

from primschema._shared.pretrained.hub import HubError, hub_file
from training.masking import texts

pytestmark = pytest.mark.models
each_side = pytest.mark.parametrize("side", ["right", "left"])

NAMES = [
    "distilbert/distilbert-base-uncased",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
]


@pytest.fixture(scope="module", params=NAMES)
def tokenizer(request):
    try:
        hub_file(request.param, "config.json")
    except HubError as error:
        pytest.skip(f"{request.param} was NOT TESTED, as the hub refused it: {error}")
    tokenizer = AutoTokenizer.from_pretrained(request.param)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


@each_side
@pytest.mark.parametrize("prompt", ["{}", "question: {} answer:"])
def test_the_masked_pieces_spell_the_masked_words(tokenizer, side, prompt):
    texts.check_the_masked_pieces_spell_the_masked_words(tokenizer, side, prompt)


@each_side
def test_truncation_only_cuts_the_masks(tokenizer, side):
    texts.check_truncation_only_cuts_the_masks(tokenizer, side)


def test_pair_masks(tokenizer):
    texts.check_pair_masks(tokenizer)


@each_side
def test_pieces_are_refused_without_conversion(tokenizer, side):
    texts.check_pieces_are_refused_without_conversion(tokenizer, side)
