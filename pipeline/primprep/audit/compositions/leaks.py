"""Look for held-out pairs in train, and in val, which is used to choose checkpoints."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from primprep.audit.compositions.candidates import with_both_words
from primprep.audit.compositions.captions import Caption, Found, caption_table, examples, extent
from primprep.audit.compositions.held_out_pairs import HeldOutPairs, items_of_pairs
from primprep.audit.contents import Contents, tuples
from primprep.audit.findings import Check, Finding
from primprep.engine.backend import Backend
from primprep.language import find_parser
from primprep.language.builtin.lexicon import Lexicon
from primprep.language.rules import find_pairs
from primprep.language.tokens import Parser
from primschema._shared.console import progress
from primschema._shared.text import counted

_STORED = Check("heldout_items", "Held-out pairs in training items")
_PARSED = Check("heldout_captions", "Held-out pairs in training captions")
_ADJACENT = Check("heldout_adjacent", "Held-out words side by side")
_FOR_VAL = Check("val_pairs", "Validation pairs")

_BATCH = 500
_PARTICIPLE = re.compile(r"\b\w+ing\b")


def check_leaks(
    contents: Contents, held_out: HeldOutPairs, parser: Backend[Parser] | None
) -> Iterator[Finding]:
    if not held_out.pairs:
        yield _STORED.finding("unchecked", "The manifest records no held-out pairs.")
        return
    splits = [split for split in contents.splits if split not in contents.tests]
    stored = _in_items(contents, splits, held_out)
    yield _judge_items(stored, sum(len(contents.splits[split]) for split in splits), held_out)

    lexicon = Lexicon()
    lemmas, total = _candidates(contents, splits, held_out, lexicon)
    parsed = pairs_in_parses(list(lemmas), held_out, parser) if parser else {}
    yield _judge_parses(parsed, len(lemmas), total, parser, contents)

    unlinked = {c: words for c, words in lemmas.items() if c not in stored and c not in parsed}
    yield _judge_neighbours(unlinked, held_out, lexicon)


def check_validation_pairs(
    contents: Contents, held_out: HeldOutPairs, for_val: HeldOutPairs
) -> Finding:
    if shared := for_val.counts_as.keys() & held_out.counts_as.keys():
        message = f"Val and test both hold out {counted(len(shared), 'phrase')}."
        return _FOR_VAL.finding("fail", message, sorted(" ".join(each[1:]) for each in shared))
    if found := _in_items(contents, ["train"], for_val):
        message = f"Train has items of a validation pair, in {extent(found)}."
        return _FOR_VAL.finding("fail", message, examples(found), captions=len(found))
    message = (
        f"No training item is one of the {counted(len(for_val.pairs), 'validation pair')} or a "
        "synonym, and none of those is held out for the test."
    )
    return _FOR_VAL.finding("pass", message, captions=0)


def _in_items(contents: Contents, splits: list[str], held_out: HeldOutPairs) -> Found:
    found: Found = defaultdict(set)
    for split in splits:
        for row in items_of_pairs(contents.splits[split], held_out.counts_as, *Caption._fields[1:]):
            found[Caption(split, *row[3:])].update(held_out.counts_as[row[:3]])
    return found


def _candidates(
    contents: Contents, splits: list[str], held_out: HeldOutPairs, lexicon: Lexicon
) -> tuple[dict[Caption, list[str]], int]:
    """The lemmas of the captions that are worth parsing, and the number of all captions."""
    captions = caption_table(contents, splits)
    has_both = with_both_words(captions["text"].combine_chunks(), held_out, lexicon)
    rows = tuples(captions.filter(has_both), *captions.column_names)
    found = {Caption(*caption): lemmas for *caption, lemmas in rows}
    if without_items := [caption for caption, lemmas in found.items() if lemmas is None]:
        parses = find_parser("builtin").load("cpu").parse([each.text for each in without_items])
        for caption, tokens in zip(without_items, parses, strict=True):
            found[caption] = [token.lemma for token in tokens]
    return found, len(captions)


def pairs_in_parses(
    captions: list[Caption], held_out: HeldOutPairs, parser: Backend[Parser]
) -> Found:
    found: Found = defaultdict(set)
    if not captions:
        return found
    model = parser.load("cpu")
    with progress("parse", len(captions)) as advance:
        for first in range(0, len(captions), _BATCH):
            batch = captions[first : first + _BATCH]
            for caption, tokens in zip(batch, model.parse([c.text for c in batch]), strict=True):
                for pair in find_pairs(tokens):
                    if names := held_out.counts_as.get((pair.kind, pair.modifier, pair.noun)):
                        found[caption].update(names)
            advance(len(batch))
    return found


def _judge_items(found: Found, items: int, held_out: HeldOutPairs) -> Finding:
    if found:
        message = f"Train or val has items of a held-out pair, in {extent(found)}."
        return _STORED.finding("fail", message, examples(found), captions=len(found))
    message = (
        f"None of the {items:,} items of train and val is one of the "
        f"{counted(len(held_out.pairs), 'held-out pair')} or a synonym."
    )
    return _STORED.finding("pass", message, captions=0)


def _judge_parses(
    found: Found, parsed: int, total: int, parser: Backend[Parser] | None, contents: Contents
) -> Finding:
    built_with = contents.manifest.models.get("parser")
    if parser is None:
        return _PARSED.finding(
            "unchecked",
            f"The build parsed with {built_with.name if built_with else 'an unrecorded parser'}, "
            "which an audit loads only on request. Pass `parser=` to parse the captions again.",
        )
    name = parser.record.name
    who = f"The build's own parser, {name}," if built_with else f"The parser {name}"
    if built_with and built_with != parser.record:
        other = "another version" if built_with.name == name else built_with.name
        who = f"The parser {name} (the build used {other})"
    figures = {"captions": len(found), "parsed": parsed, "of": total, "parser": name}
    scope = f"{parsed:,} of the {total:,} captions of train and val have both words of one"
    if found:
        message = f"{who} finds a held-out pair in {extent(found)}; {scope}."
        return _PARSED.finding("fail", message, examples(found), **figures)
    return _PARSED.finding("pass", f"{who} finds no held-out pair, though {scope}.", (), **figures)


def _judge_neighbours(
    lemmas: dict[Caption, list[str]], held_out: HeldOutPairs, lexicon: Lexicon
) -> Finding:
    """Captions with a pair's words next to each other but not linked, as in "red bus stop"."""
    found: Found = defaultdict(set)
    for caption, words in lemmas.items():
        # A participle's stored lemma is "fly", or "flying" if it was not tagged as a verb.
        verbs = {w: lexicon.lemma(w, "VBG") for w in _PARTICIPLE.findall(caption.text.lower())}
        verbs |= {verb: verb for verb in verbs.values()}
        for first, second in pairwise(words):
            spellings = [("adjective", first, second), ("verb", verbs.get(second, second), first)]
            if first in verbs:  # "An eating horse", but not "people eat horses".
                spellings.append(("verb", verbs[first], second))
            for spelling in spellings:
                if names := held_out.counts_as.get(spelling):
                    found[caption].update(names)
    if not found:
        message = "No other caption of train or val has a held-out pair's words side by side."
        return _ADJACENT.finding("pass", message, captions=0)
    message = (
        f"In train and val, a held-out pair's words are side by side in {extent(found)}, where "
        'the pair rules do not link them. Some mean the pair ("a man and a woman ride"), and some '
        'do not ("red bus stop").'
    )
    return _ADJACENT.finding("warn", message, examples(found), captions=len(found))
