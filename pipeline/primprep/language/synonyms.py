"""Synonym lists for the words of held-out pairs, so that "little puppy" counts as "small dog"."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

from primprep.sources.corpus import is_unicode
from primprep.sources.files import parse_json, read_text, unique_keys
from primprep.sources.files.unpacking import read_file
from primschema import PrimError
from primschema._shared.table_files import SUFFIXES, Columns, read_table, table_suffix

_OWN_LISTS = Path(__file__).with_name("synonyms.json")
_LAYOUT = (
    "`synonyms=` takes a folder of {adjectives,nouns,verbs}/<head word>.json, each a list of "
    'words, or one JSON file like {"adjectives": {"big": ["large"]}, "nouns": {"dog": ["puppy"]}}, '
    "or a table with the columns group, word and synonyms."
)
_COLUMNS = Columns(
    {
        "group": ("group", "kind", "pos", "part_of_speech"),
        "word": ("word", "head", "head_word"),
        "synonyms": ("synonyms", "synonym"),
    },
    required=[["group"], ["word"], ["synonyms"]],
    lists=["synonyms"],
    remedy=_LAYOUT.replace("{", "{{").replace("}", "}}"),
)


@dataclass(frozen=True)
class Synonyms:
    """For each head word, the lower-case lemmas that count as it, itself included."""

    adjectives: dict[str, tuple[str, ...]]
    nouns: dict[str, tuple[str, ...]]
    verbs: dict[str, tuple[str, ...]]


_GROUPS = tuple(field.name for field in fields(Synonyms))


def load_synonyms(path: Path | None) -> Synonyms:
    """The project's own lists, or those in a folder, a JSON file or a table."""
    path = path or _OWN_LISTS
    groups = _by_group(path, _read(path))
    synonyms = Synonyms(*(_checked_group(path, name, groups.get(name, {})) for name in _GROUPS))
    if not (synonyms.adjectives or synonyms.nouns or synonyms.verbs):
        raise PrimError(f"{path} holds no synonym list. {_LAYOUT}")
    return synonyms


def _read(path: Path) -> Mapping[str, object]:
    if path.is_dir():
        return {
            folder.name: {file.stem: _read_json(file) for file in files}
            for folder in sorted(path.glob("[!.]*/"))
            if (files := sorted(folder.glob("[!.]*.json")))
        }
    if path.is_file() and table_suffix(path) in {*SUFFIXES} - {".json", ".txt"}:
        return _read_table(path)
    if not isinstance(document := _read_json(path), dict):
        raise PrimError(f"{path} does not hold a JSON object. {_LAYOUT}")
    return document


def _read_table(path: Path) -> dict[str, dict[str, list[object]]]:
    groups: dict[str, dict[str, list[object]]] = {}
    for row in read_table(path, _COLUMNS, read_file):
        group = _group_named(str(row.values.get("group")))
        word, synonyms = row.values.get("word"), row.values.get("synonyms") or []
        if row.fault or not (group and isinstance(word, str)):
            fault = row.fault or "it needs a word, and the group adjective, noun or verb"
            raise PrimError(f"{path}, {row.place}: {fault}.")
        words = (
            synonyms
            if isinstance(synonyms, list)
            else re.findall(r"[^,;|\s][^,;|]*", str(synonyms))
        )
        groups.setdefault(group, {}).setdefault(word.strip().lower(), []).extend(words)
    return groups


def _group_named(name: str) -> str | None:
    group = name.strip().lower().removesuffix("s") + "s"
    return group if group in _GROUPS else None


def _by_group(path: Path, given: Mapping[str, object]) -> dict[str, object]:
    """A group may be left out, so a key that could be a misspelt one is refused."""
    groups: dict[str, object] = {}
    for name, lists in given.items():
        if (group := _group_named(name)) in groups:
            raise PrimError(f"{path} has its {group} twice. Merge them.")
        if group:
            groups[group] = lists
    strays = [key for key in given if not _group_named(key) and isinstance(given[key], dict | list)]
    if strays and len(groups) < len(_GROUPS):
        raise PrimError(f"{path} has {strays[0]!r:.40}, which is not a group of words. {_LAYOUT}")
    return groups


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
