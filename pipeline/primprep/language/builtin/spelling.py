"""Undo the regular endings of English, for words that the dictionaries lack."""

import re

_VOWEL = re.compile("[aeiouy]")
# "Shopped" doubles its last letter. "Spelled", "kissed", "buzzed" and "puffed" always had two.
_DOUBLED = re.compile(r"[aeiou]([bdgkmnprtv])\1$")
_LOST_AN_E = re.compile(
    r"""(
      [cuv] | [^s]s | [^tz]z                # danc, glu, div, rins, capsiz
    | [^aeioulrw]l                          # spackl
    | ([aeioudlr]|[ae]n)g                   # wedg, chang
    | ([^aeiou]|qu)(at|ut|[iu]d|[aiu]r|[iou]m|[aiou]k|[aiu]b|in|ad|od)  # gyrat, stor, bik
    | ^[^aeiou]*[aeiouy][^aeiouwxy]         # vap: one short syllable would have doubled its end
    )$""",
    re.VERBOSE,
)


def without_ending(form: str, tag: str) -> list[str]:
    """The words that could give this plural or verb form, with the likeliest first."""
    if tag in ("NNS", "VBZ"):
        bases = _without_s(form)
    elif tag in ("VBD", "VBN") and form.endswith("ied"):
        bases = [form[:-3] + "y", form[:-1], form[:-2]]
    elif tag in ("VBD", "VBN") and form.endswith("ed"):
        bases = respellings(form[:-2])
    elif tag == "VBG" and form.endswith("ing"):
        bases = respellings(form[:-3])
    else:
        bases = []
    return [base for base in bases if len(base) > 1]


def respellings(stem: str) -> list[str]:
    """The words that are spelt like this before an ending that starts with a vowel."""
    if not _VOWEL.search(stem):  # "Thing" and "sled" have no ending.
        return []
    if _DOUBLED.search(stem):
        return [stem[:-1], stem, stem + "e"]
    bases = [stem + "e", stem] if _LOST_AN_E.search(stem) else [stem, stem + "e"]
    return [*bases, stem[:-1]] if stem[-2:] == stem[-1] * 2 else bases


def _without_s(form: str) -> list[str]:
    if not form.endswith("s") or form.endswith("ss"):
        return []
    if form.endswith("ifies"):
        return [form[:-3] + "y"]
    if form.endswith("ies"):  # The dictionaries have the words in -y. New ones are like "selfie".
        return [form[:-1], form[:-3] + "y"]
    if form.endswith(("ches", "shes", "sses", "xes", "zzes")):
        return [form[:-2], form[:-1]]
    return [form[:-1], form[:-2]] if form.endswith(("oes", "ses")) else [form[:-1]]
