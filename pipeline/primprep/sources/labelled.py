"""Collect questions and queries. They have labels, and one image or video can be in many splits."""

import math
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from primprep.sources.collector import Collector, checked_text
from primprep.sources.corpus import (
    Answers,
    Corpus,
    FalseTexts,
    Media,
    Moment,
    Text,
    as_id,
    as_number,
    exclude_media,
    id_fault,
)
from primschema.hashing import digest

NO_TEXT = "no question or query"
MAX_MOMENTS = 100
ALTERNATIVE_ANSWER = "alternative_answer"
"""The extra key for the answer under the other reading of an ambiguous question."""
# The id of a text that came without one. It gets a real id once every record has been read.
_UNNAMED = ""


class LabelledCollector(Collector):
    """Collects labelled texts. `where` gives a record's place in its file, for the rejects."""

    def media(
        self, raw_id: object, split: str, folder: Path, file: str | None = None
    ) -> Media | None:
        """The image or video with this id. It is added if it is new."""
        media_id = as_id(raw_id)
        if media_id is None:
            return None
        return self._media.get(media_id) or self.add_media(media_id, split, folder, file)

    def add_question(
        self,
        media: Media | None,
        where: str,
        split: str,
        question: object,
        answers: object,
        *,
        raw_id: object = None,
        family: str | None = None,
        alternative: object = None,
        extra: dict[str, Any] | None = None,
    ) -> None:
        try:
            label = Answers(_as_answers(answers), family)
            if alternative not in (None, ""):
                extra = (extra or {}) | {ALTERNATIVE_ANSWER: _as_answer(alternative)}
            self._add(
                media,
                Text(_text_id(raw_id), checked_text(question, "question"), label, split, extra),
            )
        except ValueError as fault:
            self.bad_text(where, str(fault))

    def add_query(
        self,
        media: Media | None,
        where: str,
        split: str,
        query: object,
        times: object,
        *,
        raw_id: object = None,
        extra: dict[str, Any] | None = None,
    ) -> None:
        """`times` is a start and an end in seconds, or a list of such pairs."""
        try:
            first, *others = _as_moments(times)
            text = Text(_text_id(raw_id), checked_text(query, "query"), first, split, extra)
            self._add(media, text._replace(other_moments=tuple(others)))
        except ValueError as fault:
            self.bad_text(where, str(fault))

    def add_choice(
        self,
        media: Media | None,
        where: str,
        split: str,
        caption: object,
        negatives: list[object],
        *,
        raw_id: object = None,
        kind: str | None = None,
        extra: dict[str, Any] | None = None,
    ) -> None:
        try:
            true = checked_text(caption, "caption")
            label = FalseTexts(_as_false_texts(negatives, true), kind)
            self._add(media, Text(_text_id(raw_id), true, label, split, extra))
        except ValueError as fault:
            self.bad_text(where, str(fault))

    def corpus(self, name: str, credit: str, roles: Mapping[str, str]) -> Corpus:
        """Close the collection. `roles` lists the source's splits in their order of precedence."""
        rank: dict[str | None, int] = {split: number for number, split in enumerate(roles)}
        for media in self._media.values():
            media.texts.sort(key=lambda text: (rank[text.split], text.text, repr(text.label)))
            media.texts = list(_named(media.texts))
            if media.texts:
                media.split = str(media.texts[0].split)
            else:
                exclude_media(self.ledger, media, NO_TEXT)
        kept = [media for media in self.sorted_media() if media.texts]
        used = {text.split for media in kept for text in media.texts}
        return Corpus(name, credit, kept, {split: roles[split] for split in roles if split in used})

    def _add(self, media: Media | None, text: Text) -> None:
        if media is None:
            raise ValueError("it names no image or video")
        self.ledger.read("text")
        media.texts.append(text)


def _named(texts: list[Text]) -> Iterator[Text]:
    repeats: Counter[object] = Counter()
    for text in texts:
        if text.id == _UNNAMED:
            content = text.text, text.label, *text.other_moments
            text = text._replace(id=digest([*content, repeats[content]])[:12])
            repeats[content] += 1
        yield text


def as_duration(value: object) -> float | None:
    """Seconds, or None where none is given."""
    if value is None:
        return None
    seconds = as_number(value)
    if not 0 < seconds < math.inf:
        raise ValueError(f"the video's duration is {value!r:.40}, not a positive number of seconds")
    return seconds


def _text_id(raw_id: object) -> str:
    text_id = _UNNAMED if raw_id is None else as_id(raw_id)
    if text_id is None:
        raise ValueError(id_fault(raw_id))
    return text_id


def _as_answers(given: object) -> tuple[str, ...]:
    if given is None or given == []:
        raise ValueError("it has no answer")
    return tuple(map(_as_answer, given if isinstance(given, list) else [given]))


def _as_answer(value: object) -> str:
    if isinstance(value, dict):
        value = value.get("answer")
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        value = as_id(value) or str(value)
    answer = unicodedata.normalize("NFC", checked_text(value, "answer").strip().lower())
    # VQAv2 has millions of answers, most of them the same few words.
    return sys.intern(answer)


def _as_false_texts(given: list[object], true: str) -> tuple[str, ...]:
    texts = tuple(checked_text(text, "false caption") for text in given)
    if not texts:
        raise ValueError("it has no false caption")
    if len({" ".join(text.split()) for text in (true, *texts)}) <= len(texts):
        raise ValueError("two of its captions are the same")
    return texts


def _as_moments(times: object) -> list[Moment]:
    if not (isinstance(times, list) and times and isinstance(times[0], list | tuple)):
        return [_as_moment(times)]
    if len(times) > MAX_MOMENTS:
        raise ValueError(f"{len(times):,} moments, over the limit of {MAX_MOMENTS}")
    return list(map(_as_moment, times))


def _as_moment(times: object) -> Moment:
    seconds = [as_number(time) for time in times] if isinstance(times, list | tuple) else []
    if len(seconds) != 2 or not all(map(math.isfinite, seconds)):
        raise ValueError(f"its moment is {times!r:.80}, not a start and an end in seconds")
    return Moment(*seconds)
