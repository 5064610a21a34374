"""Whether each item's pair and novelty label agree with its stored words. Scores depend on them."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from primprep.audit.compositions.held_out_pairs import HeldOutPairs, Lemmas
from primprep.audit.contents import Contents, tuples
from primprep.audit.findings import Check, Finding
from primschema._shared.text import counted

_CHECK = Check("labels", "Novelty labels")


def check_labels(contents: Contents, held_out: HeldOutPairs, for_val: HeldOutPairs) -> Finding:
    if not held_out.pairs:
        return _CHECK.finding("unchecked", "The manifest records no held-out pairs.")
    seen = contents.counts("train", "modifier", "noun")

    faults: dict[str, int] = {}
    for split, table in contents.splits.items():
        counts: Counter[str] = Counter()
        novel = held_out.counts_as | (for_val.counts_as if split == "val" else {})
        for pair, label, names, items in _labelled(table):
            expected_names = novel.get(pair, [])
            expected = "novel" if expected_names else "seen" if pair[1:] in seen else "unseen"
            counts[label] += items
            if (label, names) != (expected, expected_names):
                where = f"{pair[1]} {pair[2]} in {split}"
                faults[f"{where} is labelled {label} {names}, not {expected} {expected_names}"] = (
                    items
                )
        faults |= {f"In {split}, item {fault}": 1 for fault in _misplaced_words(table)}
        record = contents.manifest.splits.get(split)
        if record and record.novelty and Counter(record.novelty) != counts:
            faults[f"The manifest counts {record.novelty} in {split}, not {dict(counts)}"] = 1

    if wrong := sum(faults.values()):
        message = f"The stored words contradict {counted(wrong, 'label')}."
        return _CHECK.finding("fail", message, faults, wrong=wrong)
    items = sum(map(len, contents.splits.values()))
    message = f"The pair and novelty of all {items:,} items follow from their stored words."
    return _CHECK.finding("pass", message, wrong=0)


def _labelled(table: pa.Table) -> Iterator[tuple[Lemmas, str, list[str], int]]:
    """Each distinct combination of pair, novelty and held-out pairs, with its number of items."""
    keys = ["kind", "modifier", "noun", "novelty", "names"]
    joined = table.append_column("names", pc.binary_join(table["heldout_pairs"], "\n"))
    groups = joined.group_by(keys, use_threads=False).aggregate([([], "count_all")])
    for kind, modifier, noun, label, names, items in tuples(groups, *keys, "count_all"):
        yield (kind, modifier, noun), label, sorted(names.split("\n")) if names else [], items


def _misplaced_words(table: pa.Table) -> Iterator[str]:
    """Items whose `modifier` or `noun` is not the lemma at the position that a trainer masks."""
    for batch in table.to_batches():
        lengths = pc.list_value_length(batch["lemmas"]).fill_null(0).to_numpy()
        lemmas = pc.list_flatten(batch["lemmas"])
        for role in ("modifier", "noun"):
            index = batch[f"{role}_index"].fill_null(-1).to_numpy()
            outside = (index < 0) | (index >= lengths)
            stored = lemmas.take(pa.array(np.cumsum(lengths) - lengths + index, mask=outside))
            for row in pc.indices_nonzero(pc.not_equal(stored, batch[role]).fill_null(True)):
                item_id, word = (batch[name][row.as_py()].as_py() for name in ("item_id", role))
                yield f"{item_id} has the {role} {word!r}, but its text has {stored[row.as_py()]}"
