"""Small tokenizers of the three kinds, trained on the spot, and a DistilBERT to go with one."""

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from tokenizers.processors import ByteLevel, RobertaProcessing, TemplateProcessing

KINDS = ("wordpiece", "gpt2", "roberta", "sentencepiece")
_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def tiny_tokenizer(kind, texts, merges=12):
    """So few merges leave most words in several pieces."""
    from transformers import PreTrainedTokenizerFast

    alphabet = pre_tokenizers.ByteLevel.alphabet()
    letters = set("".join(texts))
    options = {"special_tokens": _SPECIAL, "show_progress": False}
    if kind == "wordpiece":
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.decoder = decoders.WordPiece()
        tokenizer.post_processor = TemplateProcessing(
            "[CLS] $A [SEP]", "[CLS] $A [SEP] $B [SEP]", [("[CLS]", 2), ("[SEP]", 3)]
        )
        trainer = trainers.WordPieceTrainer(vocab_size=2 * len(letters) + merges, **options)
    elif kind == "sentencepiece":
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.normalizer = normalizers.NFKC()
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        tokenizer.decoder = decoders.Metaspace()
        tokenizer.post_processor = TemplateProcessing("$A [SEP]", None, [("[SEP]", 3)])
        size = len(letters) + 5 + merges
        trainer = trainers.UnigramTrainer(vocab_size=size, unk_token="[UNK]", **options)
    else:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        tokenizer.post_processor = (
            RobertaProcessing(("[SEP]", 3), ("[CLS]", 2), add_prefix_space=False)
            if kind == "roberta"
            else ByteLevel(trim_offsets=False)
        )
        size = len(alphabet) + 5 + merges
        trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, **options)
    tokenizer.train_from_iterator(texts, trainer)
    roles = [f"{name}_token" for name in ("pad", "unk", "cls", "sep", "mask")]
    special = dict(zip(roles, _SPECIAL, strict=True))
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, model_max_length=128, **special)


def write_tiny_distilbert(folder, texts):
    from transformers import DistilBertConfig, DistilBertModel

    tokenizer = tiny_tokenizer("wordpiece", texts)
    tokenizer.save_pretrained(folder)
    shape = {"dim": 32, "hidden_dim": 32, "n_layers": 1, "n_heads": 2}
    DistilBertModel(DistilBertConfig(vocab_size=len(tokenizer), **shape)).save_pretrained(folder)
    return str(folder)
