"""Whether the test splits are large enough, and whether training shows the words in them."""

import math
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from primprep.audit.contents import Contents
from primprep.audit.findings import Check, Finding
from primschema._shared.text import counted

TEST_SIZE = Check("test_size", "Size of the tests")
UNSEEN_WORDS = Check("unseen_words", "Words that training never shows")

ENOUGH_ITEMS = 1000
_TOLERATED_SHARE = 0.05
_NOVEL_WORD_SPLIT = "novel_word"


def check_split_coverage(contents: Contents) -> list[Finding]:
    sizes = {split: len(contents.splits[split]) for split in contents.tests}
    if not any(sizes.values()):
        return [TEST_SIZE.finding("warn", "The dataset has no test item.", items=sizes)]
    listed = ", ".join(
        f"{counted(size, 'item')} in {split}" + (f" ({margin(size)})" if size else "")
        for split, size in sizes.items()
    )
    size = TEST_SIZE.finding(
        "warn" if min(sizes.values()) < ENOUGH_ITEMS else "pass",
        f"{listed}. An accuracy near 50% has at least these margins of error.",
        items=sizes,
    )
    if not contents.splits["train"]:
        return [size]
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
    exception = f" ({_NOVEL_WORD_SPLIT} has them by design)" if _NOVEL_WORD_SPLIT in shares else ""
    worst = max((shares[split] for split in shares if split != _NOVEL_WORD_SPLIT), default=0)
    return UNSEEN_WORDS.finding(
        "warn" if worst > _TOLERATED_SHARE else "note" if examples else "pass",
        f"Items with a word that no training text has: {listed}{exception}.",
        examples,
        shares=shares,
    )


def margin(items: int) -> str:
    """Half the 95% interval of an accuracy of 50%. It is a lower bound: items share images."""
    return f"±{100 * 1.96 * math.sqrt(0.25 / items):.1f} points"
