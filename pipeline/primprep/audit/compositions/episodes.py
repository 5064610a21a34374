"""Whether any episode's support set contains the pair that its query asks for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from primprep.audit.compositions.held_out_pairs import HeldOutPairs, Lemmas, items_of_pairs
from primprep.audit.contents import Contents, among, tuples
from primprep.audit.findings import Check, Finding
from primschema._shared.text import counted

_CHECK = Check("episodes", "Episodes")
# The parts of (kind, modifier, noun) that each list's items share with the target.
_SHARED = {"support_modifier": slice(0, 2), "support_noun": slice(2, 3), "query": slice(0, 3)}


def check_episodes(contents: Contents, held_out: HeldOutPairs) -> Finding:
    episodes = contents.dataset.episodes().to_pylist()
    if not episodes:
        return _CHECK.finding("note", "The dataset has no episodes.", faulty=0, episodes=0)
    used = {item_id for episode in episodes for name in _SHARED for item_id in episode[name]}
    train = contents.splits["train"].select(["item_id", "media_id", "kind", "modifier", "noun"])
    rows = tuples(train.filter(among("item_id", used)), *train.column_names)
    items = {row[0]: (row[1], row[2:]) for row in rows}
    targets = [(episode["kind"], episode["modifier"], episode["noun"]) for episode in episodes]
    alike = {target: held_out.with_synonyms(target) for target in set(targets)}
    images_with = defaultdict(set)
    for row in items_of_pairs(contents.splits["train"], set().union(*alike.values()), "media_id"):
        images_with[row[:3]].add(row[3])

    faulty = []
    for number, (episode, target) in enumerate(zip(episodes, targets, strict=True)):
        barred = set().union(*(images_with.get(pair, ()) for pair in alike[target]))
        if fault := next(_faults(episode, target, items, barred), None):
            faulty.append(f"Episode {number}, for {target[1]} {target[2]}: {fault}")

    figures = {"faulty": len(faulty), "episodes": len(episodes)}
    if faulty:
        message = (
            f"In {len(faulty):,} of {counted(len(episodes), 'episode')} the support holds the "
            "target, or an item does not belong. `primprep episodes` draws them again."
        )
        return _CHECK.finding("fail", message, faulty, **figures)
    message = (
        f"In all {counted(len(episodes), 'episode')} every item is from train, and no support "
        "image has the target or a synonym."
    )
    return _CHECK.finding("pass", message, (), **figures)


def _faults(
    episode: Mapping[str, Any],
    target: Lemmas,
    items: Mapping[str, tuple[str, Lemmas]],
    barred_images: set[str],
) -> Iterator[str]:
    for name, shared in _SHARED.items():
        for item_id in episode[name]:
            if item_id not in items:
                yield f"{name} has {item_id}, which is not a training item"
                continue
            media_id, pair = items[item_id]
            if name != "query" and media_id in barred_images:
                yield f"{name} has {item_id}, whose image {media_id} has the target or a synonym"
            elif pair[shared] != target[shared]:
                yield f"{name} has {item_id}, which is {pair[1]} {pair[2]}"
