"""Count the captions in which a held-out pair's words stand close. No parser plays a part."""

from collections.abc import Iterator

from primprep.audit.compositions.captions import Caption, caption_table, examples, extent
from primprep.audit.compositions.held_out_pairs import HeldOutPairs
from primprep.audit.contents import Contents, tuples
from primprep.audit.findings import Check, Finding
from primprep.language.closeness import CloseWords

_FOR_TEST = Check("heldout_close", "Held-out words close together")
_FOR_VAL = Check("val_pairs_close", "Validation pairs' words close together")


def check_close_words(
    contents: Contents, held_out: HeldOutPairs, for_val: HeldOutPairs
) -> Iterator[Finding]:
    if held_out.pairs:
        splits = [split for split in contents.splits if split not in contents.tests]
        yield _judge(_FOR_TEST, contents, splits, held_out)
    if for_val.pairs:
        yield _judge(_FOR_VAL, contents, ["train"], for_val)


def _judge(check: Check, contents: Contents, splits: list[str], pairs: HeldOutPairs) -> Finding:
    close = CloseWords(pairs.pairs)
    rows = tuples(caption_table(contents, splits), *Caption._fields)
    found = {Caption(*row): names for row in rows if (names := close.pairs_in(row[-1]))}
    figures = {"captions": len(found), "images": len({each.media_id for each in found})}
    start = f"In {' and '.join(splits)}, the words of a pair stand close in"
    if not found:
        return check.finding("pass", f"{start} no caption.", (), **figures)
    if contents.manifest.settings.get("cautious"):
        message = f"{start} {extent(found)}, although the build was cautious."
        return check.finding("fail", message, examples(found), **figures)
    message = (
        f"{start} {extent(found)}. Most do not mean the pair, but nearly all that a parser misses "
        "are among them. A build with `cautious=True` removes those images."
    )
    return check.finding("note", message, examples(found), **figures)
