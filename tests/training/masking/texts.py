"""A batch of awkward texts, and the checks that every tokenizer must pass on it."""

import re

import pytest
import torch
from torch.nn.functional import cross_entropy

from primschema import draw_masks
from primtrain import BatchMasks, EffectsObjective, pairs_to_pieces, words_to_pieces

TEXTS = [
    "Is the cyan metallic cylinder left of the tiny rubber sphere?",
    "A naïve café sells crème brûlée; does it",
    "Two  猫 and a 🐈 nap",
    "Dogs",
]
MASK = -7


def batch_of(texts, word=r"\w+|\S"):
    found = [list(re.finditer(word, text)) for text in texts]
    return {
        "text": texts,
        "words": [[each[0] for each in words] for words in found],
        "char_starts": [[each.start() for each in words] for words in found],
        "char_ends": [[each.end() for each in words] for words in found],
    }


def drawn(batch, epoch=0):
    effects = [[len(word) for word in words] for words in batch["words"]]
    return draw_masks(batch["text"], effects, [[1, 0]] * len(effects), seed=0, epoch=epoch)


def encode(tokenizer, *texts, **options):
    usual = {"padding": True, "return_offsets_mapping": True, "return_tensors": "pt"}
    return tokenizer(*texts, **usual | options)


def spelt(tokenizer, ids):
    return re.sub(r"[\s#]", "", tokenizer.decode(ids))


def alone(tokenizer, words):
    """How the tokenizer spells some words. It uses no offsets."""
    each = [tokenizer.encode(word, add_special_tokens=False) for word in words]
    return "".join(spelt(tokenizer, ids) for ids in each)


def samples_seen(words, features, masks, **options):
    """The words and the features that a model is given, for each sample."""
    seen = []

    def model(words, features):
        seen.append((words, features))
        return torch.zeros(len(words), 2)

    options |= {"task": "vqa", "mask_token": MASK, "in_turn": True}
    labels = torch.zeros(len(words), dtype=torch.int64)
    EffectsObjective(model, cross_entropy, **options)(words, features, labels=labels, masks=masks)
    return dict(zip(("original", "invariant", "equivariant"), seen, strict=True))


def check_the_masked_pieces_spell_the_masked_words(tokenizer, side, prompt="{}"):
    batch, prompts = batch_of(TEXTS), [prompt.format(text) for text in TEXTS]
    pieces, count = encode(tokenizer, prompts, padding_side=side), 0
    for epoch in range(12):
        masks = drawn(batch, epoch)
        texts = None if prompts == TEXTS else prompts
        carried = words_to_pieces(masks, batch, pieces.offset_mapping, texts=texts)
        seen = samples_seen(pieces.input_ids, torch.ones(len(TEXTS), 2, 1), carried)
        for sample in ("invariant", "equivariant"):
            for row, words in enumerate(batch["words"]):
                flags = getattr(masks.words, sample)[row]
                wanted = [word for word, hidden in zip(words, flags, strict=False) if hidden]
                ids = pieces.input_ids[row, seen[sample][0][row] == MASK]
                assert spelt(tokenizer, ids) == alone(tokenizer, wanted)
                count += len(wanted)
    assert count > 50


def check_truncation_only_cuts_the_masks(tokenizer, side):
    batch = batch_of(TEXTS)
    flags = drawn(batch).words.high
    tokenizer.truncation_side = side
    kept = []
    for options in ({}, {"truncation": True, "max_length": 6}):
        pieces = encode(tokenizer, TEXTS, return_special_tokens_mask=True, **options)
        hidden = words_to_pieces(flags, batch, pieces.offset_mapping)
        assert not hidden[pieces.special_tokens_mask == 1].any()
        kept.append(hidden[0, pieces.special_tokens_mask[0] == 0].tolist())
    tokenizer.truncation_side = "right"
    whole, cut = kept
    assert any(cut)
    assert cut == (whole[: len(cut)] if side == "right" else whole[-len(cut) :])


def check_pair_masks(tokenizer):
    batch = batch_of(TEXTS[:3]) | {"modifier_index": [2, 5, 0], "noun_index": [4, 4, 1]}
    pieces = encode(tokenizer, batch["text"])
    flags = torch.tensor([[True, True], [True, False], [False, True]])
    hidden = pairs_to_pieces(flags, batch, pieces.offset_mapping)
    found = [spelt(tokenizer, ids[own]) for ids, own in zip(pieces.input_ids, hidden, strict=True)]
    assert found == [alone(tokenizer, each) for each in (["cyan", "cylinder"], ["brûlée"], ["猫"])]


def check_pieces_are_refused_without_conversion(tokenizer, side):
    batch = batch_of(TEXTS)
    masks = drawn(batch)
    same_width = {"truncation": True, "max_length": masks.words.high.shape[1]}
    for options in ({}, same_width):
        ids = encode(tokenizer, TEXTS, padding_side=side, **options).input_ids
        for given in (masks, BatchMasks.from_arrays(masks)):
            with pytest.raises(ValueError, match="words_to_pieces"):
                samples_seen(ids, torch.ones(len(TEXTS), 2, 1), given)
