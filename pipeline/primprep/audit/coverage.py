"""Whether a score on the test splits can mean much: their sizes, and the words that they need."""

import math
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass

import pyarrow as pa
import pyarrow.compute as pc

from primprep.audit.contents import Contents
from primprep.audit.findings import Check, Finding
from primprep.audit.recorded import Recorded
from primschema._shared.text import counted

_SIZES = Check("test_size", "Size of the tests")
_WORDS = Check("unseen_words", "Words that training never shows")

_ENOUGH_ITEMS = 1000
_TOLERATED_SHARE = 0.05
_MEANT_TO_BE_NEW = "novel_word"


@dataclass(frozen=True)
class PairCoverage:
    test_items: int
    test_images: int
    training_modifier: int
    """Training items with the pair's modifier or a synonym."""
    training_noun: int


def pair_coverage(contents: Contents, recorded: Recorded) -> dict[str, PairCoverage]:
    images = defaultdict(list)
    for split in contents.tests:
        for row in contents.pairs_among(split, recorded.counts_as, "media_id"):
            for name in recorded.counts_as[row[:3]]:
                images[name].append(row[3])
    modifiers = Counter(contents.counts("train", "kind", "modifier"))
    nouns = Counter({noun: count for (noun,), count in contents.counts("train", "noun").items()})
    return {
        name: PairCoverage(
            len(images[name]),
            len(set(images[name])),
            sum(modifiers[kind, word] for kind in ("adjective", "verb") for word in words[kind]),
            sum(nouns[word] for word in words["noun"]),
        )
        for name, words in recorded.pairs.items()
    }


def check_pair_coverage(contents: Contents, recorded: Recorded) -> list[Finding]:
    pairs = pair_coverage(contents, recorded)
    novel = [
        row
        for split in contents.tests
        for row in contents.pairs_among(split, recorded.counts_as, "media_id", "text_id")
    ]
    figures = {
        "items": len(novel),
        "captions": len({row[3:] for row in novel}),
        "images": len({row[3] for row in novel}),
    }
    message = (
        f"The novel test has {counted(len(novel), 'item')}, from "
        f"{counted(figures['captions'], 'caption')} of {counted(figures['images'], 'image')}"
        + (f": an accuracy near 50% is good to {_margin(len(novel))} at best." if novel else ".")
    )
    untested = [name for name, pair in pairs.items() if not pair.test_items]
    if untested:
        message += f" It has none for {len(untested):,} of {counted(len(pairs), 'held-out pair')}."
    size = _SIZES.found(
        "warn" if len(novel) < _ENOUGH_ITEMS or untested else "pass",
        message,
        [f"No test item: {', '.join(untested)}"] if untested else (),
        pairs={name: asdict(pair) for name, pair in pairs.items()},
        **figures,
    )
    return [_unseen_pair_words(contents, pairs, [row[1:3] for row in novel]), size]


def _unseen_pair_words(
    contents: Contents, pairs: dict[str, PairCoverage], novel: list[tuple[str, ...]]
) -> Finding:
    """A new combination is of known words. A test of an unknown one measures something else."""
    bare = [
        f"{name}: {counted(pair.training_modifier, 'training item')} with its modifier, "
        f"{pair.training_noun:,} with its noun"
        for name, pair in pairs.items()
        if not (pair.training_modifier and pair.training_noun)
    ]
    known = contents.training_lemmas
    words = Counter(word for pair in novel for word in pair if word not in known)
    items = sum(not known.issuperset(pair) for pair in novel)
    figures = {"pairs": len(bare), "novel_items": items}
    if not bare and not items:
        message = "Training shows both words of every held-out pair and of every novel item."
        return _WORDS.found("pass", message, (), **figures)
    gaps = []
    if bare:
        gaps.append(
            f"For {len(bare):,} of the held-out pairs, no training item has one of the words."
        )
    if items:
        gaps.append(f"No training caption has a word of {counted(items, 'novel item')}.")
    message = " ".join(gaps)
    needed = [f"{word}: in {counted(count, 'novel item')}" for word, count in words.most_common()]
    return _WORDS.found("warn", message, [*bare, *needed], **figures)


def check_split_coverage(contents: Contents) -> list[Finding]:
    sizes = {split: len(contents.splits[split]) for split in contents.tests}
    if not any(sizes.values()):
        return [_SIZES.found("warn", "The dataset has no test item.", items=sizes)]
    listed = ", ".join(
        f"{counted(size, 'item')} in {split}" + (f" ({_margin(size)})" if size else "")
        for split, size in sizes.items()
    )
    size = _SIZES.found(
        "warn" if min(sizes.values()) < _ENOUGH_ITEMS else "pass",
        f"{listed}. The margins are the least for an accuracy near 50%.",
        items=sizes,
    )
    return [_unseen_words(contents, [split for split in sizes if sizes[split]]), size]


def _unseen_words(contents: Contents, splits: list[str]) -> Finding:
    known = pa.array(sorted(contents.training_lemmas), pa.string())
    shares, examples = {}, []
    for split in splits:
        column = contents.splits[split]["lemmas"]
        lemmas = pc.list_flatten(column)
        new = pc.invert(pc.is_in(lemmas, known))
        shares[split] = len(pc.list_parent_indices(column).filter(new).unique()) / len(column)
        if commonest := Counter(lemmas.filter(new).to_pylist()).most_common(12):
            examples.append(f"{split}: {', '.join(word for word, _ in commonest)}")
    listed = ", ".join(f"{share:.1%} of {split}" for split, share in shares.items())
    meant = f" ({_MEANT_TO_BE_NEW} is meant to)" if _MEANT_TO_BE_NEW in shares else ""
    worst = max((shares[split] for split in shares if split != _MEANT_TO_BE_NEW), default=0)
    return _WORDS.found(
        "warn" if worst > _TOLERATED_SHARE else "note" if examples else "pass",
        f"Items that have a lemma of no training text: {listed}{meant}.",
        examples,
        shares=shares,
    )


def _margin(items: int) -> str:
    """Half a 95% interval, were the items independent. Those of one image are not."""
    return f"±{100 * 1.96 * math.sqrt(0.25 / items):.1f} points"
