"""NLTK's perceptron tagger, chosen as nltk[:DIR]. It gives tags and lemmas, but no dependencies."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from primprep.engine.backend import Backend, library_versions
from primprep.language.builtin.lexicon import Lexicon, data_files
from primprep.language.builtin.tagger import universal_tags
from primprep.language.builtin.tags import UNIVERSAL
from primprep.language.builtin.tokenizer import tokenize
from primprep.language.provenance import code_sha256, files_sha256, require_sha256
from primprep.language.tokens import NO_HEAD, Parser, Token
from primschema import PrimError
from primschema._shared.console import say
from primschema.hashing import file_sha256
from primschema.manifest import ModelRecord

_PACKAGE = "averaged_perceptron_tagger_eng"
# The nearest builtin tag for each tag that only NLTK has. Any other such tag becomes SYM.
_NEAREST = {"NNPS": "NNP", "PDT": "DT", "``": "''", "(": "-LRB-", ")": "-RRB-"}


class NltkTagger:
    def __init__(self, files: list[Path], sha256: str, device: str = "cpu") -> None:
        from nltk.tag.perceptron import PerceptronTagger

        require_sha256(files, sha256, f"NLTK's tagger in {files[0].parent}")
        # NLTK's own loader refuses any folder outside its search path.
        self._tagger = PerceptronTagger.decode_json_obj([json.loads(f.read_bytes()) for f in files])
        self._lexicon = Lexicon()

    def parse(self, texts: Sequence[str]) -> list[list[Token]]:
        return [self._tag(text) for text in texts]

    def _tag(self, text: str) -> list[Token]:
        # Lower-cased, as in the paper's code. Our own tokenizer needs no Punkt data.
        forms, starts, ends = tokenize(text)
        tags = [tag for _, tag in self._tagger.tag(forms)]
        known = [tag if tag in UNIVERSAL else _NEAREST.get(tag, "SYM") for tag in tags]
        lemmas = list(map(self._lexicon.lemma, forms, known))
        return [
            Token(text[start:end], lemma, upos, xpos, start, end, NO_HEAD, "dep")
            for start, end, lemma, upos, xpos in zip(
                starts, ends, lemmas, universal_tags(lemmas, known), tags, strict=True
            )
        ]


def find(argument: str) -> Backend[Parser]:
    files = _files_below(Path(argument)) if argument else _installed_files() or _download()
    if not files:
        where = f"in {argument}" if argument else "on NLTK's search path, and could not be fetched"
        raise PrimError(
            f"NLTK's {_PACKAGE} is not {where}. Run `python -m nltk.downloader {_PACKAGE}` where "
            "there is a network and pass `tagger='nltk:DIR'`, or use `tagger='builtin'`."
        )
    sha256 = files_sha256(files)
    record = ModelRecord(
        name="nltk",
        weights_sha256=sha256,
        options={
            "code_sha256": [file_sha256(Path(__file__)), code_sha256("builtin")],
            "lemmas_sha256": files_sha256(data_files()),
        },
        libraries=library_versions("nltk"),
    )
    return Backend(record, partial(NltkTagger, files, sha256))


def _files_below(root: Path) -> list[Path]:
    for folder in (root / "taggers" / _PACKAGE, root):
        files = [folder / f"{_PACKAGE}.{part}.json" for part in ("weights", "tagdict", "classes")]
        if all(file.is_file() for file in files):
            return [file.resolve() for file in files]
    return []


def _installed_files() -> list[Path]:
    import nltk

    return next(filter(None, (_files_below(Path(root)) for root in nltk.data.path)), [])


def _download() -> list[Path]:
    import nltk

    say(f"Fetching NLTK's {_PACKAGE}")
    try:
        nltk.download(_PACKAGE, quiet=True, raise_on_error=True)
    except (OSError, ValueError):
        return []
    return _installed_files()
