"""From captions to tokens, and from tokens to modifier-noun pairs."""

from collections.abc import Callable

from primprep.backend import Backend
from primprep.language import builtin, spacy_parser, stanza_parser
from primprep.language.tokens import Parser
from primschema import PrimError

# Each finder takes what follows the colon, or "", and imports no heavy library.
_FINDERS: dict[str, Callable[[str], Backend[Parser]]] = {
    "builtin": builtin.find,
    "spacy": spacy_parser.find,
    "stanza": stanza_parser.find,
}


def find_parser(spec: str) -> Backend[Parser]:
    """Find or fetch the weights that a `--parser` value names, without loading them."""
    name, colon, argument = spec.partition(":")
    if name not in _FINDERS:
        raise PrimError(f"--parser {spec}: no such parser. Choose from {', '.join(_FINDERS)}.")
    if colon and not argument:
        raise PrimError(f"--parser {spec}: nothing follows the colon. Try --parser {name}.")
    return _FINDERS[name](argument)
