import pytest
import torch

from primtrain import BatchMasks, pairs_to_pieces, words_to_pieces
from primtrain.masking.batch_masks import Hidden
from tiny_tokenizers import KINDS, tiny_tokenizer
from training.masking import texts
from training.masking.texts import TEXTS, batch_of, drawn, encode

T = torch.tensor
each_side = pytest.mark.parametrize("side", ["right", "left"])


@pytest.fixture(scope="module", params=KINDS)
def tokenizer(request):
    return tiny_tokenizer(request.param, TEXTS)


@pytest.fixture(scope="module")
def bert():
    return tiny_tokenizer("wordpiece", TEXTS)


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


def test_only_the_invariant_sample_keeps_a_piece_that_a_kept_word_shares():
    batch = batch_of(["it isn't"], word="it|is|n't")
    offsets = [[[0, 2], [2, 6], [6, 8]]]  # "it", " isn" and "'t".
    flags = T([[False, False, True]])
    masks = BatchMasks(Hidden(flags, flags), Hidden(flags, flags), T([0.5]))
    hide, keep = [[False, True, True]], [[False, False, True]]
    assert [each.tolist() for each in words_to_pieces(masks, batch, offsets).words] == [hide, keep]
    assert words_to_pieces(masks, batch, offsets, overlap="hide").words.invariant.tolist() == hide
    assert words_to_pieces(flags, batch, offsets).tolist() == hide
    assert words_to_pieces(flags, batch, offsets, overlap="keep").tolist() == keep


def test_an_item_whose_masked_words_were_all_cut_off_has_no_penalty():
    words = T([[False, True], [True, False], [False, False]])
    masks = BatchMasks(Hidden(words, words), Hidden(words, words), T([0.25, 0.5, 1]))
    carried = words_to_pieces(masks, batch_of(["a b"] * 3), [[[0, 1]]] * 3)
    assert carried.u.tolist() == [0, 0.5, 1]
    assert carried.visual is masks.visual


def test_offsets_of_anything_but_the_stored_text_are_refused(bert):
    batch = batch_of(TEXTS)
    for pieces, remedy in [
        (encode(bert, batch["words"], is_split_into_words=True), "list of words"),
        (encode(bert, TEXTS, TEXTS), "pair of texts"),
        (encode(bert, [f"question: {text}" for text in TEXTS]), "`texts=`"),
        (encode(bert, TEXTS, padding=False, return_tensors=None), "padding=True"),
        (encode(bert, TEXTS[:2]), "pieces, 2"),
    ]:
        with pytest.raises(ValueError, match=remedy):
            words_to_pieces(drawn(batch), batch, pieces.offset_mapping)
    with pytest.raises(ValueError, match="offset_mapping"):
        words_to_pieces(drawn(batch), batch, encode(bert, TEXTS))


def test_offsets_of_an_edited_text_give_a_warning(bert, recwarn):
    texts = TEXTS[:3]
    batch = batch_of(texts)
    words_to_pieces(drawn(batch), batch, encode(bert, texts).offset_mapping)
    assert not recwarn
    for pieces in [
        encode(bert, [f"Q: {text}" for text in texts], truncation=True, max_length=5),
        encode(bert, [" ".join(text.split()) for text in texts]),
        encode(bert, [text.replace(";", "") for text in texts]),
    ]:
        with pytest.warns(UserWarning, match="do not edit it first"):
            words_to_pieces(drawn(batch), batch, pieces.offset_mapping)


def test_masks_and_columns_that_are_not_the_batchs_are_refused(bert):
    batch, offsets = batch_of(TEXTS), encode(bert, TEXTS).offset_mapping
    masks = drawn(batch)
    for other in (drawn(batch_of(TEXTS[::-1])), words_to_pieces(masks, batch, offsets)):
        with pytest.raises(ValueError, match="same batch, and convert them only once"):
            words_to_pieces(other, batch, offsets)
    with pytest.raises(ValueError, match=r"'char_starts'.*`columns=`"):
        words_to_pieces(masks, {"text": TEXTS}, offsets)
    with pytest.raises(ValueError, match="hold its item's text once"):
        words_to_pieces(masks, batch, offsets, texts=[text.upper() for text in TEXTS])
    pairs = {"modifier_index": [0] * 4, "noun_index": [1] * 4}
    with pytest.raises(ValueError, match="Pair masks must"):
        pairs_to_pieces(masks.words.high, batch | pairs, offsets)
