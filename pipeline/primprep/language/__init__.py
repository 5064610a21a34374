"""Parsers and taggers, and the rules that find pairs. A new parser is a file and a line here."""

from collections.abc import Callable

from primprep.engine.backend import Backend
from primprep.language import builtin, nltk_tagger, spacy, stanza
from primprep.language.tokens import Parser
from primprep.language.user import PARSER, TAGGER, UserParser, UserTagger
from primprep.parts.part import PartOrName, Role, find_part, split_name
from primschema import PrimError

_Finders = dict[str, Callable[[str], Backend[Parser]]]

# Each finder takes what follows the colon, or "", and imports no heavy library.
_PARSERS: _Finders = {
    "builtin": builtin.find,
    "spacy": spacy.find,
    "stanza": stanza.find,
}
_TAGGERS: _Finders = _PARSERS | {"nltk": nltk_tagger.find}


def find_parser(spec: PartOrName) -> Backend[Parser]:
    """Find or fetch the weights that `parser=` names, without loading them."""
    return _find(spec, _PARSERS, PARSER, UserParser)


def find_tagger(spec: PartOrName) -> Backend[Parser]:
    """Like `find_parser`, for `tagger=`. A tagger need not find the relations between words."""
    return _find(spec, _TAGGERS, TAGGER, UserTagger)


def _find(
    spec: PartOrName, finders: _Finders, role: Role, adapter: type[UserParser]
) -> Backend[Parser]:
    name, argument = split_name(spec)
    if name not in finders:
        return find_part(spec, role, list(finders)).backend(adapter)
    if spec == f"{name}:":
        raise PrimError(f"`{role.noun}={spec!r}` has nothing after its colon. Try {name}.")
    return finders[name](argument)
