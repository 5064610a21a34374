"""Tell from their names which split each of a folder's files holds."""

import re
from collections import defaultdict
from collections.abc import Sequence

SPLITS = {
    "train": "train",
    "training": "train",
    "restval": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}
NAMED_TEST = re.compile(r"closure|(test|novel)_[a-z0-9_]{1,40}")

_SHARD = re.compile(r"[\W_]*(\d+-of-\d+(-[0-9a-f]+)?|(part|shard|chunk)[\W_]?\d+|(?<!\d)0\d\d+)$")


def split_in(stem: str) -> str | None:
    """The one split that a file's name mentions: train, val, test, closure or novel_NAME."""
    words = _words(stem)
    splits = {SPLITS[word] for word in words if word in SPLITS}
    if "novel" in words[:-1] and splits <= {"test"} and words[0] not in SPLITS:
        name = words[words.index("novel") + 1 :]
        if name[0] not in SPLITS:
            return "_".join(["novel", *name])
    if words == ["closure"]:
        return "closure"
    return splits.pop() if len(splits) == 1 else None


def name_splits(stems: Sequence[str], *, named_tests: bool = True) -> list[str | None]:
    """The split of each file of a folder, given their names without extensions.

    Only shards, and files for training, share a split. Other files that mention the same split
    are named by the words in which they differ, such as test_iid and test_ood, or val_1 and val_2.
    With `named_tests`, a file called test_NAME keeps that name even if it is the only test file.
    """
    wholes = [_without_ending(stem.lower(), stems, named_tests) for stem in stems]
    splits: dict[str, str] = {}
    mentions = defaultdict(list)
    for whole in dict.fromkeys(wholes):
        if named_tests and NAMED_TEST.fullmatch(whole):
            splits[whole] = whole
        # A lone my_test.jsonl is a corpus to divide, and not a test split.
        elif (split := split_in(whole)) and (len(stems) > 1 or whole in SPLITS):
            mentions[split].append(whole)
    for split, rivals in mentions.items():
        words = list(map(beside_split, rivals))
        shared = set(words[0]).intersection(*words)
        for whole, own in zip(rivals, words, strict=True):
            name = "_".join([split, *(word for word in own if word not in shared)])
            if split == "train":
                name = split
            elif name in splits.values():
                name = "_".join([split, *_words(whole)])
            splits[whole] = name
    return [splits.get(whole) for whole in wholes]


def beside_split(stem: str) -> list[str]:
    """The other words of a name that mentions a split."""
    return [word for word in _words(_SHARD.sub("", stem)) if word not in SPLITS]


def _without_ending(stem: str, stems: Sequence[str], named_tests: bool) -> str:
    """A shard's name without its number, or test_ood.v2 without its version if it has only one."""
    head = stem.partition(".")[0]
    if named_tests and NAMED_TEST.fullmatch(head):
        namesakes = sum(other.lower().partition(".")[0] == head for other in stems)
        if head == stem or namesakes == 1:
            return head
    return _SHARD.sub("", stem)


def _words(stem: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", stem.lower())
