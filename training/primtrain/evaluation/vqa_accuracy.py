"""The VQA challenge's accuracy, for questions that several people answered.

The rules are those of vqaEval.py in GT-Vision-Lab/VQA at a013f00, quirks included, since any
improvement would make the figure differ from published ones.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from primtrain.evaluation.normalisation import canonical

_QUORUM = 3
_ARTICLES = ("a", "an", "the")
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGITS = {word: str(n) for n, word in enumerate((*_NUMBER_WORDS, "ten"))} | {"none": "0"}

_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_DIGIT_COMMA = re.compile(r"[0-9],[0-9]")
_FULL_STOP = re.compile(r"\.(?![0-9])")
# The script passes re.UNICODE, which is 32, where the number of replacements belongs.
_MOST_FULL_STOPS = 32
_CONTRACTIONS = """
    ain't aren't can't couldn't didn't doesn't don't hadn't hasn't haven't isn't mightn't mustn't
    needn't oughtn't shan't shouldn't wasn't weren't won't wouldn't
    could've might've must've not've should've they've we've what've where've who've would've you've
    he'd how'd it'd somebody'd someone'd something'd there'd they'd where'd who'd you'd
    how'll it'll somebody'll someone'll something'll they'll what'll who'll why'll you'll
    he's how's somebody's someone's that's there's what's when's where's who's why's
    there're they're what're why're you're
    couldn't've hadn't've mightn't've shouldn't've wouldn't've
    he'd've it'd've she'd've somebody'd've someone'd've something'd've there'd've they'd've we'd've
    who'd've you'd've
    ma'am o'clock 'ow's'at 'twas y'all y'all'd've y'all'll
"""
# Each of these also matches itself with any one apostrophe left out.
_RESTORED = {
    word[:at] + word[at + 1 :]: word
    for word in _CONTRACTIONS.split()
    for at, letter in enumerate(word)
    if letter == "'"
}

_JOINING = re.compile(r"'|(?<=\d),(?=\d)|\.(?!\d)")
_SEPARATING = re.compile(f"[{re.escape(_MARKS)}]")


def challenge_accuracy(predicted: str, given: Sequence[str]) -> float:
    """Answers are normalised only if the annotators disagree. Otherwise even case counts."""
    answers = [text.replace("\n", " ").replace("\t", " ").strip() for text in (predicted, *given)]
    if len(set(answers[1:])) > 1:
        answers = list(map(_as_in_the_challenge, answers))
    return _soft_accuracy(*answers)


def lenient_accuracy(predicted: str, given: Sequence[str]) -> float:
    """Answers are always normalised, and apostrophes are ignored too."""
    return _soft_accuracy(*map(_leniently, (predicted, *given)))


def _soft_accuracy(predicted: str, *given: str) -> float:
    """min(matches / 3, 1), averaged over every way of leaving one annotator out.

    With fewer than four annotators, all the others make a quorum, or no answer could score 1.
    """
    matches, annotators = given.count(predicted), len(given)
    if annotators == 1:
        return float(matches)
    quorum = min(_QUORUM, annotators - 1)
    without_a_match, without_another = (min(n / quorum, 1) for n in (matches - 1, matches))
    return (matches * without_a_match + (annotators - matches) * without_another) / annotators


@lru_cache(maxsize=2**16)
def _as_in_the_challenge(answer: str) -> str:
    def replacement(mark: str) -> str:
        joins = f"{mark} " in answer or f" {mark}" in answer or _DIGIT_COMMA.search(answer)
        return "" if joins else " "

    unmarked = answer.translate({ord(mark): replacement(mark) for mark in _MARKS})
    words = _plain_words(_FULL_STOP.sub("", unmarked, count=_MOST_FULL_STOPS))
    return " ".join(_RESTORED.get(word, word) for word in words)


@lru_cache(maxsize=2**16)
def _leniently(answer: str) -> str:
    return " ".join(_plain_words(_SEPARATING.sub(" ", _JOINING.sub("", canonical(answer)))))


def _plain_words(text: str) -> Iterable[str]:
    """In lower case, without articles, and with small numbers as digits."""
    return (_DIGITS.get(word, word) for word in text.lower().split() if word not in _ARTICLES)
