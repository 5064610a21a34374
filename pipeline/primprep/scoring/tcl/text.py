"""Turn queries into token ids, in the way that TCL's training prepared its captions."""

from pathlib import Path

from tokenizers import Tokenizer
from tokenizers.models import WordPiece
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from primschema.errors import PrimError

MAX_WORDS = 30

_PUNCTUATION = str.maketrans("-/", "  ", ",.'!?\"()*#:;~")


def clean_query(text: str) -> str:
    return " ".join(text.lower().translate(_PUNCTUATION).split()[:MAX_WORDS])


class QueryTokenizer:
    """Uncased BERT WordPiece with [CLS] in front. TCL was trained without [SEP]."""

    def __init__(self, path: Path, vocabulary_size: int, max_tokens: int) -> None:
        remedy = "Put the vocab.txt that the checkpoint was trained with beside it."
        try:
            vocabulary = WordPiece.read_file(str(path))
        except Exception as error:  # The library raises nothing narrower.
            raise PrimError(f"{path} cannot be read as a vocabulary: {error}. {remedy}") from error
        if len(vocabulary) != vocabulary_size or not {"[CLS]", "[UNK]"} <= vocabulary.keys():
            raise PrimError(
                f"{path} has {len(vocabulary):,} tokens, and the TCL checkpoint needs "
                f"{vocabulary_size:,}, with [CLS] and [UNK] among them. {remedy}"
            )
        self._wordpiece = Tokenizer(WordPiece(vocabulary, unk_token="[UNK]"))
        self._wordpiece.normalizer = BertNormalizer(lowercase=True)
        self._wordpiece.pre_tokenizer = BertPreTokenizer()
        self._class_id: int = vocabulary["[CLS]"]
        self._max_tokens = max_tokens

    def __call__(self, text: str) -> tuple[int, ...]:
        return (self._class_id, *self._wordpiece.encode(clean_query(text)).ids)[: self._max_tokens]
