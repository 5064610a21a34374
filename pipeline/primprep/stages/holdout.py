"""Which pairs are held out, and which phrases count as one of them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from primprep.language.rules import Pair
from primprep.language.synonyms import Synonyms
from primprep.sources.files import lines, parse_json, read_text
from primschema.errors import PrimError

# The four folds of Nikolaus et al. (2019), each pair as "modifier noun".
FOLDS = {
    "1": ("black cat", "big bird", "red bus", "small plane", "eat man", "lie woman"),
    "2": ("brown dog", "small cat", "white truck", "big plane", "ride woman", "fly bird"),
    "3": ("white horse", "big cat", "blue bus", "small table", "hold child", "stand bird"),
    "4": ("black bird", "small dog", "white boat", "big truck", "eat horse", "stand child"),
}
NAMED = {"all": tuple(pair for fold in FOLDS.values() for pair in fold), **FOLDS}

_HEADERS = {"modifier noun", "adjective noun", "verb noun"}


class Holdout:
    def __init__(self, pairs: Iterable[str], synonyms: Synonyms) -> None:
        self.synonyms = synonyms
        self.lemmas = {pair: _lemmas(pair, synonyms) for pair in sorted(set(pairs))}
        """For each pair, the lemmas that count as its adjective, its verb and its noun."""
        self._counts_as: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
        for pair, lemmas in self.lemmas.items():
            for kind in ("adjective", "verb"):
                for modifier in lemmas[kind]:
                    for noun in lemmas["noun"]:
                        self._counts_as[kind, modifier, noun].append(pair)

    def match(self, pair: Pair) -> list[str]:
        """The held-out pairs that `pair` counts as. Synonym lists overlap, so there can be two."""
        return self._counts_as.get((pair.kind, pair.modifier, pair.noun), [])


def _lemmas(pair: str, synonyms: Synonyms) -> dict[str, list[str]]:
    modifier, noun = pair.split()
    lists = {"adjective": synonyms.adjectives, "verb": synonyms.verbs}
    # A word with no list could be of either kind.
    kinds = [kind for kind in lists if modifier in lists[kind]] or list(lists)
    lemmas = {
        kind: sorted({modifier, *lists[kind].get(modifier, ())}) if kind in kinds else []
        for kind in lists
    }
    return lemmas | {"noun": sorted({noun, *synonyms.nouns.get(noun, ())})}


def choose_pairs(holdout: str) -> list[str]:
    """The pairs that --holdout names."""
    if holdout in NAMED:
        return list(NAMED[holdout])
    path = Path(holdout)
    if not path.is_file():
        raise PrimError(f"--holdout {holdout} is neither all, 1, 2, 3 or 4, nor a file of pairs.")
    text = read_text(path)
    if text.lstrip().startswith(("[", "{")):
        entries = parse_json(text, holdout)
        entries = entries.get("heldout_pairs") if isinstance(entries, dict) else entries
    else:
        entries = [line for line in lines(text) if re.search(r"\w", line.partition("#")[0])]
    pairs = [as_pair(entry, path) for entry in entries] if isinstance(entries, list) else []
    if not (pairs := [pair for pair in pairs if pair not in _HEADERS]):
        raise PrimError(f'{path} lists no pairs. Give one on each line, such as "red bus".')
    return pairs


def as_pair(entry: object, origin: Path) -> str:
    """Make "red bus" of "red_bus", "Red,Bus", ["red", "bus"] or an object with both words."""
    parts = [entry.get("modifier"), entry.get("noun")] if isinstance(entry, dict) else entry
    parts = parts if isinstance(parts, list) else [parts]
    if all(isinstance(part, str) for part in parts):
        words = re.findall(r"[^\s,;|_\"']+", " ".join(map(str, parts)).partition("#")[0].lower())
        if len(words) == 2:
            return " ".join(words)
    raise PrimError(f'{origin}: {entry!r:.80} is not a modifier and a noun, such as "red bus".')
