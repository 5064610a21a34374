"""Write the negatives of one image's or video's texts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import log
from random import Random
from typing import Any, NamedTuple

from primprep.language.builtin import BuiltinParser
from primprep.negatives import adding, replacing, swapping_attributes, swapping_objects
from primprep.negatives.contrasts import Contrasts
from primprep.negatives.edits import Edit, Proposal, apply_edits
from primprep.negatives.facts import Facts
from primprep.negatives.leaks import HeldOutPairs, NewCompositions, Pairs
from primprep.negatives.sentence import Sentence
from primprep.negatives.slots import AttestedWords, Filler
from primprep.negatives.usage import Usage
from primprep.scoring.effects.words import WordEffects
from primschema.hashing import draw
from primschema.negatives import KINDS
from primschema.tasks import VALIDATION_SPLITS

TAG_EFFECTS = WordEffects(alpha=1.0, beta=0.6, gamma=0.0)

_SLOT_FINDERS = (
    replacing.attribute_slots,
    replacing.object_slots,
    replacing.action_slots,
    adding.added_attribute_slots,
)
_PROPOSERS = (
    ("swap_attribute", swapping_attributes.swapped_attributes),
    ("swap_object", swapping_objects.swapped_objects),
    ("replace_relation", replacing.replaced_relations),
    ("add_object", adding.added_objects),
)
# A change that touches several pairs counts as the first of these that it has.
_MOST_NOVEL_FIRST = ("novel", "unseen", "seen")
# A preposition has no effect, but is all that some kinds can change.
_LEAST_EFFECT = 0.01
_SHORTENED_SHARE = 0.6
# Swaps grow with the square of a text's length.
_MOST_TOKENS = 100
# A change inside a denial or an alternative can leave the text true.
_NEGATIONS = frozenset({"no", "not", "n't", "without", "or", "nobody", "never"})


class TrueText(NamedTuple):
    text: str
    effects: Sequence[tuple[int, float]] = ()
    """Where each word starts, and its effect. A text that gave no item has none stored."""
    novelties: Sequence[tuple[int, str]] = ()
    """Where each word of a pair starts, and that pair's novelty."""


class Request(NamedTuple):
    media_id: str
    split: str
    texts: Sequence[TrueText]
    also_said: Sequence[str]
    """Its texts in other splits, and the names of its boxes."""
    per_kind: int
    seed: int


@dataclass(frozen=True)
class Restrictions:
    """What a dataset says of its words."""

    synonyms: Mapping[str, Any]
    test_pairs: Pairs
    val_pairs: Pairs
    cautious: bool
    no_new_compositions: bool


class NegativeWriter:
    def __init__(self, usage: Usage, restrictions: Restrictions, filler: Filler | None) -> None:
        self._usage, self._filler = usage, filler or AttestedWords(usage)
        self._parser, self._contrasts = BuiltinParser(), Contrasts(restrictions.synonyms)
        self._banned: dict[str, HeldOutPairs | NewCompositions] = {}
        finder = partial(
            HeldOutPairs,
            parser=self._parser,
            contrasts=self._contrasts,
            cautious=restrictions.cautious,
        )
        if pairs := restrictions.test_pairs:
            # Validation chooses checkpoints, so it must not have the test's pairs either.
            self._banned = dict.fromkeys(VALIDATION_SPLITS, finder(pairs))
        if pairs := {**restrictions.test_pairs, **restrictions.val_pairs}:
            self._banned["train"] = finder(pairs)
        elif restrictions.no_new_compositions:
            self._banned["train"] = NewCompositions(usage, self._parser)

    def write(self, request: Request) -> list[list[dict[str, Any]]]:
        """The negatives of each text, in the order of `KINDS`."""
        texts = [*(each.text for each in request.texts), *request.also_said]
        parses = zip(texts, self._parser.parse(texts), strict=True)
        sentences = [Sentence(text, tokens, self._contrasts) for text, tokens in parses]
        facts = Facts(sentences, self._contrasts)
        true = {tuple(sentence.text.lower().split()) for sentence in sentences}
        return [
            list(self._negatives(request, text, sentence, facts, set(true)))
            for text, sentence in zip(request.texts, sentences, strict=False)
        ]

    def _negatives(
        self,
        request: Request,
        true: TrueText,
        sentence: Sentence,
        facts: Facts,
        taken: set[tuple[str, ...]],
    ) -> Iterator[dict[str, Any]]:
        if len(sentence.tokens) > _MOST_TOKENS or not _NEGATIONS.isdisjoint(sentence.forms):
            return
        random = Random(draw(request.seed, "negatives", request.media_id, true.text))
        effects, banned = _effects(sentence, true), self._banned.get(request.split)

        def written(kind: str, proposals: list[Proposal]) -> Iterator[dict[str, Any]]:
            for proposal in _drawn(proposals, effects, random):
                edits = proposal.edits
                if kind.startswith("add") and random.random() < _SHORTENED_SHARE:
                    edits += _an_omission(sentence, proposal, random)
                text, changes = apply_edits(sentence, edits)
                key = tuple(text.lower().split())
                if key not in taken and not (banned and banned.are_in(text)):
                    taken.add(key)
                    yield {
                        "text": text,
                        "kind": kind,
                        "changes": [change._asdict() for change in changes],
                        "evaluation": False,
                        "novelty": _novelty(sentence, true, proposal),
                    }

        proposals = self._proposals(sentence, facts)
        if request.split == "train":  # A larger language model sees through too many of these.
            moves = swapping_attributes.moved_attributes(sentence, facts, self._usage)
            proposals["swap_attribute"] += moves
        for kind in KINDS:
            yield from islice(written(kind, proposals[kind]), request.per_kind)

    def _proposals(self, sentence: Sentence, facts: Facts) -> dict[str, list[Proposal]]:
        given = sentence, facts, self._usage
        proposals: dict[str, list[Proposal]] = {kind: [] for kind in KINDS}
        for kind, propose in _PROPOSERS:
            proposals[kind] += propose(*given)
        slots = [slot for find in _SLOT_FINDERS for slot in find(*given) if slot.false_words]
        for slot, weights in zip(slots, self._filler.fill(sentence, slots), strict=True):
            proposals[slot.kind] += [
                Proposal((Edit(slot.first, slot.end, word),), (slot.target,), weight)
                for word, weight in weights.items()
            ]
        return proposals


def _effects(sentence: Sentence, true: TrueText) -> list[float]:
    stored, own = dict(true.effects), TAG_EFFECTS.of(sentence.tags)
    return [stored.get(token.start, each) for token, each in zip(sentence.tokens, own, strict=True)]


def _drawn(proposals: list[Proposal], effects: list[float], random: Random) -> list[Proposal]:
    """A random order. A word's chance to be first is its effect, shared among its proposals."""
    totals: defaultdict[tuple[int, ...], float] = defaultdict(float)
    for proposal in proposals:
        totals[proposal.targets] += proposal.weight

    def wait(proposal: Proposal) -> float:
        effect = max(_LEAST_EFFECT, *(effects[place] for place in proposal.targets))
        return -log(1 - random.random()) * totals[proposal.targets] / (effect * proposal.weight)

    return sorted(proposals, key=wait)


def _an_omission(sentence: Sentence, proposal: Proposal, random: Random) -> tuple[Edit, ...]:
    place = proposal.edits[0].first
    apart = [
        edit
        for edit in adding.omissions(sentence, proposal.targets[0])
        if not edit.first <= place <= edit.end
    ]
    return (random.choice(apart),) if apart else ()


def _novelty(sentence: Sentence, true: TrueText, proposal: Proposal) -> str | None:
    starts = {sentence.tokens[place].start for place in proposal.targets}
    touched = {novelty for start, novelty in true.novelties if start in starts}
    return next((novelty for novelty in _MOST_NOVEL_FIRST if novelty in touched), None)
