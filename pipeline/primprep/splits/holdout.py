"""Which pairs are held out, and which phrases count as one of them."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from primprep.language.synonyms import Synonyms
from primprep.splits.pair_files import read_pair_file
from primprep.splits.pair_lists import BarePair, Phrase, phrase_of
from primschema.errors import PrimError

# The four folds of Nikolaus et al. (2019), each pair as "modifier noun".
FOLDS = {
    "1": ("black cat", "big bird", "red bus", "small plane", "eat man", "lie woman"),
    "2": ("brown dog", "small cat", "white truck", "big plane", "ride woman", "fly bird"),
    "3": ("white horse", "big cat", "blue bus", "small table", "hold child", "stand bird"),
    "4": ("black bird", "small dog", "white boat", "big truck", "eat horse", "stand child"),
}
NAMED = {"all": tuple(pair for fold in FOLDS.values() for pair in fold), **FOLDS}


class Holdout:
    def __init__(self, pairs: Iterable[str], synonyms: Synonyms) -> None:
        self.synonyms = synonyms
        self.lemmas = {pair: _lemmas(pair, synonyms) for pair in sorted(set(pairs))}
        """For each pair, the lemmas that count as its adjective, its verb and its noun."""
        self.counts_as: defaultdict[Phrase, list[str]] = defaultdict(list)
        """The held-out pairs that each phrase counts as."""
        for pair, lemmas in self.lemmas.items():
            for kind in ("adjective", "verb"):
                for modifier in lemmas[kind]:
                    for noun in lemmas["noun"]:
                        self.counts_as[modifier, noun, kind].append(pair)

    def match(self, pair: BarePair) -> list[str]:
        """The held-out pairs that `pair` counts as. Synonym lists overlap, so there can be two."""
        return self.counts_as.get(phrase_of(pair), [])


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
    """The pairs that `holdout=` names."""
    if holdout in NAMED:
        return list(NAMED[holdout])
    path = Path(holdout)
    if not path.is_file():
        raise PrimError(f"`holdout='{holdout}'` is neither all, 1, 2, 3 or 4, nor a file of pairs.")
    return read_pair_file(path)
