"""spaCy's English pipelines, as a parser or a tagger. Chosen as spacy[:NAME_OR_DIR]."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from primprep.engine.backend import Backend, library_versions
from primprep.language.plain_text import PlainText
from primprep.language.provenance import (
    code_sha256,
    files_sha256,
    package_folder,
    require_package,
    require_sha256,
)
from primprep.language.spacy.labels import lift_adjectives, to_universal
from primprep.language.tokens import NO_HEAD, Parser, Token
from primschema import PrimError
from primschema.manifest import ModelRecord

_DEFAULT_MODEL = "en_core_web_md"
# A pipeline that lacks one of these still runs, but finds no pairs or the wrong ones.
_COMPONENTS = ("tagger", "parser", "attribute_ruler", "lemmatizer")
_BATCH_SIZE = 64


class SpacyParser:
    def __init__(self, folder: Path, sha256: str, device: str) -> None:
        import spacy

        require_sha256(_files_below(folder), sha256, f"the spaCy model in {folder}")
        try:
            self._pipeline = spacy.load(folder, exclude=["ner", "senter"])
        except Exception as error:  # A damaged model can raise nearly anything.
            raise PrimError(
                f"Cannot load the spaCy model in {folder} ({error!r}). "
                "Install it again, or choose builtin."
            ) from error

    def parse(self, texts: Sequence[str]) -> list[list[Token]]:
        plain = [PlainText.of(text) for text in texts]
        docs = self._pipeline.pipe((text.text for text in plain), batch_size=_BATCH_SIZE)
        return [
            lift_adjectives(tokens_of(doc, text)) for doc, text in zip(docs, plain, strict=True)
        ]


def tokens_of(doc: Any, plain: PlainText) -> list[Token]:
    """Convert spaCy's Doc of `plain.text`."""
    tokens = []
    for word in doc:
        text, start, end = plain.locate(word.idx, word.idx + len(word))
        head = NO_HEAD if word.head.i == word.i else word.head.i
        lemma = word.lemma_.lower()
        tokens.append(Token(text, lemma, word.pos_, word.tag_, start, end, head, word.dep_))
    return to_universal(tokens)


def find(argument: str) -> Backend[Parser]:
    require_package("spacy", "Run `pip install spacy`, or choose builtin.")
    folder = _model_folder(argument or _DEFAULT_MODEL)
    sha256 = files_sha256(_files_below(folder))
    record = ModelRecord(
        name=f"spacy:{_checked_name(folder)}",
        weights_sha256=sha256,
        options={"code_sha256": code_sha256("spacy")},
        libraries=library_versions("spacy", "thinc"),
    )
    return Backend(record, partial(SpacyParser, folder, sha256))


def _files_below(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.is_file())


def _model_folder(name: str) -> Path:
    """The folder that holds config.cfg. In an installed model's package, it is one level down."""
    root = Path(name).expanduser()
    if not root.is_dir():
        root = package_folder(name) or root
    configs = sorted(root.glob("config.cfg")) or sorted(root.glob("*/config.cfg"))
    if len(configs) != 1:
        raise PrimError(
            f"{name} is neither an installed spaCy model nor the folder of one. Install one with "
            f"`python -m spacy download {_DEFAULT_MODEL}`, name its folder as spacy:DIR, "
            "or choose builtin."
        )
    return configs[0].parent.resolve()


def _checked_name(folder: Path) -> str:
    remedy = f"Choose spacy:{_DEFAULT_MODEL} or builtin."
    try:
        meta = json.loads((folder / "meta.json").read_bytes())
        language, components = meta["lang"], meta["pipeline"]
        name = f"{language}_{meta['name']}-{meta['version']}"
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PrimError(f"{folder} has no usable meta.json ({error}). {remedy}") from error
    if language != "en":
        raise PrimError(f"The spaCy model in {folder} is not for English. {remedy}")
    missing = [
        part for part in _COMPONENTS if not (part in components and (folder / part).is_dir())
    ]
    if missing:
        raise PrimError(f"The spaCy model in {folder} has no {', '.join(missing)}. {remedy}")
    return name
