"""From captions to tokens, and from tokens to modifier-noun pairs."""

from collections.abc import Callable

from primprep.engine.backend import Backend
from primprep.language import builtin, nltk_tagger, spacy, stanza
from primprep.language.tokens import Parser
from primschema import PrimError

_Finders = dict[str, Callable[[str], Backend[Parser]]]

# Each finder takes what follows the colon, or "", and imports no heavy library.
_PARSERS: _Finders = {
    "builtin": builtin.find,
    "spacy": spacy.find,
    "stanza": stanza.find,
}
_TAGGERS: _Finders = _PARSERS | {"nltk": nltk_tagger.find}


def find_parser(spec: str) -> Backend[Parser]:
    """Find or fetch the weights that a `--parser` value names, without loading them."""
    return _find("parser", spec, _PARSERS)


def find_tagger(spec: str) -> Backend[Parser]:
    """The same for `--tagger`, which needs no edges."""
    try:
        return _find("tagger", spec, _TAGGERS)
    except PrimError as error:
        raise PrimError(str(error).replace("--parser", "--tagger")) from error


def _find(role: str, spec: str, finders: _Finders) -> Backend[Parser]:
    name, colon, argument = spec.partition(":")
    if name not in finders:
        raise PrimError(f"--{role} {spec}: no such {role}. Choose from {', '.join(finders)}.")
    if colon and not argument:
        raise PrimError(f"--{role} {spec}: nothing follows the colon. Try --{role} {name}.")
    return finders[name](argument)
