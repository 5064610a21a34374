"""Stanza, the parser that the papers used. Chosen as stanza[:DIR], as a parser or a tagger."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from primprep.engine.backend import Backend, library_versions
from primprep.language.plain_text import PlainText
from primprep.language.provenance import code_sha256, files_sha256, require_package, require_sha256
from primprep.language.stanza.memory import explaining_lack_of_memory
from primprep.language.stanza.models import fetch_default_models, model_files
from primprep.language.tokens import NO_HEAD, Parser, Token
from primschema import PrimError
from primschema.manifest import ModelRecord

# The parser's memory grows with a batch's size times the square of its longest sentence.
_PIECE_CHARACTERS = 500
_BATCH_PIECES = 512
_BATCH_WORDS = 2000
_LONG_SENTENCE_WORDS = 60


class StanzaParser:
    def __init__(self, folder: Path, sha256: str, device: str) -> None:
        import stanza

        files = model_files(folder)
        require_sha256(files.values(), sha256, f"the Stanza models in {folder}")
        # Name each file, so that Stanza loads exactly the files whose digest is recorded.
        paths = {option: str(file) for option, file in files.items()}
        processors = [name.split("_")[0] for name in paths if name.endswith("_model_path")]
        try:
            with explaining_lack_of_memory():
                self._pipeline = stanza.Pipeline(
                    "en",
                    dir=str(folder),
                    processors=",".join(processors),
                    download_method=None,
                    device=device,
                    verbose=False,
                    pos_batch_maximum_tokens=_BATCH_WORDS,
                    depparse_batch_size=_BATCH_WORDS,
                    depparse_min_length_to_batch_separately=_LONG_SENTENCE_WORDS,
                    **paths,
                )
        except PrimError:
            raise
        except Exception as error:  # A damaged checkpoint can raise nearly anything.
            if "not in the zipfile format" in str(error):
                raise PrimError(
                    f"Cannot load the Stanza models in {folder}. They are damaged, or in the old "
                    "file format that this PyTorch refuses to load safely. Install PyTorch 2.14, "
                    "save files that you trust again with torch.save, or choose builtin."
                ) from error
            raise PrimError(
                f"Cannot load the Stanza models in {folder} ({error!r}). "
                "Fetch them again for this Stanza release, or choose builtin."
            ) from error

    @explaining_lack_of_memory()
    def parse(self, texts: Sequence[str]) -> list[list[Token]]:
        plain = [PlainText.of(text) for text in texts]
        parses: list[list[Token]] = [[] for _ in texts]
        pieces = ((row, *piece) for row, text in enumerate(plain) for piece in cut(text.text))
        while batch := list(islice(pieces, _BATCH_PIECES)):
            docs = self._pipeline.bulk_process([piece for _, _, piece in batch])
            for (row, offset, _), doc in zip(batch, docs, strict=True):
                for sentence in doc.sentences:
                    parses[row] += tokens_of(sentence, plain[row], offset, len(parses[row]))
        return parses


def cut(text: str) -> Iterator[tuple[int, str]]:
    """Yield (offset, piece) for short pieces of the text, cut after a sentence where possible."""
    start = 0
    while len(text) - start > _PIECE_CHARACTERS:
        window = text[start : start + _PIECE_CHARACTERS]
        length = window.rfind(". ") + 1 or window.rfind(" ") + 1 or len(window)
        yield start, window[:length].rstrip()
        start += length + (text[start + length] == " ")
    if text:
        yield start, text[start:]


def tokens_of(sentence: Any, plain: PlainText, offset: int, first_index: int) -> Iterator[Token]:
    """Convert a sentence from the piece that starts at `offset` of `plain.text`."""
    for token in sentence.tokens:
        for word, (start, end) in zip(token.words, _word_spans(token), strict=True):
            text, start, end = plain.locate(offset + start, offset + end)
            lemma = (word.lemma or word.text).lower()
            head = first_index + word.head - 1 if word.head else NO_HEAD
            yield Token(text, lemma, word.upos, word.xpos or "", start, end, head, word.deprel)


def _word_spans(token: Any) -> list[tuple[int, int]]:
    """The span of each word of a token. If any word has none, they all get the token's span."""
    spans = [(word.start_char, word.end_char) for word in token.words]
    if all(start is not None and start < end for start, end in spans):
        return spans
    return [(token.start_char, token.end_char)] * len(spans)


def find(argument: str) -> Backend[Parser]:
    require_package("stanza", "Run `pip install stanza`, or choose builtin.")
    folder = (Path(argument).expanduser() if argument else fetch_default_models()).resolve()
    files = model_files(folder)
    sha256 = files_sha256(files.values())
    record = ModelRecord(
        name="stanza",
        weights_sha256=sha256,
        options={
            "models": {option.removesuffix("_path"): file.stem for option, file in files.items()},
            "code_sha256": code_sha256("stanza"),
        },
        libraries=library_versions("stanza", "torch"),
    )
    load = partial(StanzaParser, folder, sha256)
    return Backend(record, load, uses_gpu=True, shares_gpu=True)
