"""Whether each held-out pair has enough test items, and whether training shows both its words."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass

from primprep.audit.compositions.held_out_pairs import HeldOutPairs, items_of_pairs
from primprep.audit.contents import Contents
from primprep.audit.coverage import ENOUGH_ITEMS, TEST_SIZE, UNSEEN_WORDS, margin
from primprep.audit.findings import Finding
from primschema._shared.text import counted


@dataclass(frozen=True)
class PairCoverage:
    test_items: int
    test_images: int
    training_modifier: int
    """Training items with the pair's modifier or a synonym."""
    training_noun: int


def pair_coverage(contents: Contents, held_out: HeldOutPairs) -> dict[str, PairCoverage]:
    images = defaultdict(list)
    for split in contents.tests:
        for row in items_of_pairs(contents.splits[split], held_out.counts_as, "media_id"):
            for name in held_out.counts_as[row[:3]]:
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
        for name, words in held_out.pairs.items()
    }


def check_pair_coverage(contents: Contents, held_out: HeldOutPairs) -> list[Finding]:
    pairs = pair_coverage(contents, held_out)
    novel = [
        row
        for split in contents.tests
        for row in items_of_pairs(contents.splits[split], held_out.counts_as, "media_id", "text_id")
    ]
    figures = {
        "items": len(novel),
        "captions": len({row[3:] for row in novel}),
        "images": len({row[3] for row in novel}),
    }
    message = (
        f"The novel test has {counted(len(novel), 'item')}, from "
        f"{counted(figures['captions'], 'caption')} of {counted(figures['images'], 'image')}"
        + (
            f". An accuracy near 50% has a margin of error of at least {margin(len(novel))}."
            if novel
            else "."
        )
    )
    untested = [name for name, pair in pairs.items() if not pair.test_items]
    if untested:
        message += f" {len(untested):,} of {counted(len(pairs), 'held-out pair')} went untested."
    size = TEST_SIZE.finding(
        "warn" if len(novel) < ENOUGH_ITEMS or untested else "pass",
        message,
        [f"No test item: {', '.join(untested)}"] if untested else (),
        pairs={name: asdict(pair) for name, pair in pairs.items()},
        **figures,
    )
    return [_unseen_pair_words(contents, pairs, [row[1:3] for row in novel]), size]


def _unseen_pair_words(
    contents: Contents, pairs: dict[str, PairCoverage], novel: list[tuple[str, ...]]
) -> Finding:
    """A pair with an unknown word tests vocabulary, and not composition."""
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
        return UNSEEN_WORDS.finding("pass", message, (), **figures)
    gaps = []
    if bare:
        gaps.append(
            f"For {len(bare):,} of the held-out pairs, no training item has one of the words."
        )
    if items:
        gaps.append(f"In {counted(items, 'novel item')}, a word is in no training caption.")
    message = " ".join(gaps)
    needed = [f"{word}: in {counted(count, 'novel item')}" for word, count in words.most_common()]
    return UNSEEN_WORDS.finding("warn", message, [*bare, *needed], **figures)
