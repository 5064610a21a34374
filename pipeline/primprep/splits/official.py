"""Split a corpus as its makers did."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Media, Text, exclude_media
from primprep.splits.set_aside import set_aside

OVERLAP = "training text of media that another split has"


def official_splits(
    media: list[Media], roles: Mapping[str, str], seed: int, ledger: Ledger, shared: bool = False
) -> dict[str, list[Media]]:
    """Each split's media, holding that split's texts; one video can serve several test splits.

    `roles` maps the source's splits to ours. One that it lacks is set aside from training.
    Training loses the media that another split has, unless they are `shared` by design.
    """
    splits: dict[str, list[Media]] = {name: [] for name in ("train", "val", *roles.values())}
    for record in media:
        texts: defaultdict[str, list[Text]] = defaultdict(list)
        for text in record.texts:
            texts[roles[text.split or record.split]].append(text)
        if not texts:
            exclude_media(ledger, record, "no text")
        elif len(texts) > 1 and not shared:
            # The test splits stay whole, so that scores compare with published ones.
            ledger.exclude("text", OVERLAP, len(texts.pop("train", [])))
        for split, its_texts in texts.items():
            splits[split].append(replace(record, texts=its_texts))

    has_test = any(role not in ("train", "val") for role in roles.values())
    for split, present in (("test", has_test), ("val", "val" in roles.values())):
        if not present:
            aside = set_aside([record.id for record in splits["train"]], split, seed)
            splits[split] = [record for record in splits["train"] if record.id in aside]
            splits["train"] = [record for record in splits["train"] if record.id not in aside]
    return splits


def split_warnings(
    media: list[Media], splits: Mapping[str, list[Media]], shared: bool = False, remedy: str = ""
) -> Iterator[str]:
    """What a user should know of the splits that `official_splits` made of these media.

    `remedy` says how to keep the training texts of media that another split has.
    """
    kept = sum(len(record.texts) for members in splits.values() for record in members)
    if overlapping := sum(len(record.texts) for record in media) - kept:
        fact = f"{overlapping:,} training texts were left out, as another split has their media."
        yield f"{fact} {remedy}".strip()
    tested = {each.id for name in splits if name not in ("train", "val") for each in splits[name]}
    if shared:
        seen = sum(record.id in tested for record in splits["train"])
        yield f"The splits share images by design: {seen:,} of train are also in a test split."
    elif chosen := sum(record.id in tested for record in splits["val"]):
        yield f"{chosen:,} media of the corpus's own val split are also in a test split."
    if empty := [name for name, members in splits.items() if not members]:
        yield f"These splits are empty: {', '.join(empty)}."
