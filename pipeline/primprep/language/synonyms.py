"""Synonym lists for the words of held-out pairs, so that "little puppy" counts as "small dog"."""

from dataclasses import dataclass, fields
from pathlib import Path

from primprep.sources.corpus import is_unicode
from primprep.sources.files import parse_json, read_text, unique_keys
from primschema import PrimError

_OWN_LISTS = Path(__file__).with_name("synonyms.json")
_LAYOUT = (
    "`synonyms=` takes a folder of {adjectives,nouns,verbs}/<head word>.json, each a list of "
    'words, or one JSON file like {"adjectives": {"big": ["big", "large"]}, "nouns": {}, '
    '"verbs": {}}.'
)


@dataclass(frozen=True)
class Synonyms:
    """For each head word, the lower-case lemmas that count as it, itself included."""

    adjectives: dict[str, tuple[str, ...]]
    nouns: dict[str, tuple[str, ...]]
    verbs: dict[str, tuple[str, ...]]


_GROUPS = tuple(field.name for field in fields(Synonyms))


def load_synonyms(path: Path | None) -> Synonyms:
    """The project's own lists, or those in a folder or file of the published form."""
    path = path or _OWN_LISTS
    groups = _read_folder(path) if path.is_dir() else _read_json(path)
    if not isinstance(groups, dict):
        raise PrimError(f"{path} does not hold a JSON object. {_LAYOUT}")
    synonyms = Synonyms(*(_checked_group(path, name, groups.get(name)) for name in _GROUPS))
    if not (synonyms.adjectives or synonyms.nouns or synonyms.verbs):
        raise PrimError(f"{path} holds no synonym list. {_LAYOUT}")
    return synonyms


def _read_folder(folder: Path) -> dict[str, dict[str, object]]:
    return {
        group: {file.stem: _read_json(file) for file in sorted((folder / group).glob("[!.]*.json"))}
        for group in _GROUPS
        if (folder / group).is_dir()
    }


def _read_json(file: Path) -> object:
    try:
        return parse_json(read_text(file), str(file), object_pairs_hook=unique_keys)
    except OSError as error:
        raise PrimError(f"Cannot read {file}: {error.strerror}. {_LAYOUT}") from error
    except PrimError as error:
        raise PrimError(f"{error} {_LAYOUT}") from error


def _is_text(word: object) -> bool:
    return isinstance(word, str) and is_unicode(word)


def _checked_group(path: Path, name: str, group: object) -> dict[str, tuple[str, ...]]:
    if not isinstance(group, dict):
        raise PrimError(f"{path} has no {name} keyed by head word. {_LAYOUT}")
    lists: dict[str, tuple[str, ...]] = {}
    for head, words in group.items():
        if not isinstance(words, list) or not all(map(_is_text, [head, *words])):
            raise PrimError(f"{path}: {name}/{head} is not a list of words. {_LAYOUT}")
        lemmas = [word.strip().lower() for word in (head, *words)]
        if lemmas[0] in lists:
            raise PrimError(f"{path}: {name} has two lists for {lemmas[0]!r}. Merge them.")
        lists[lemmas[0]] = tuple(dict.fromkeys(lemmas))
    return lists
