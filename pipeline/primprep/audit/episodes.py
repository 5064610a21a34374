"""Whether an episode's support gives its target away."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from primprep.audit.contents import Contents, among, tuples
from primprep.audit.findings import Check, Finding
from primprep.audit.recorded import Lemmas, Recorded
from primschema._shared.text import counted

_CHECK = Check("episodes", "Episodes")
# The parts of (kind, modifier, noun) that each list's items share with the target.
_SHARED = {"support_modifier": slice(0, 2), "support_noun": slice(2, 3), "query": slice(0, 3)}


def check_episodes(contents: Contents, recorded: Recorded) -> Finding:
    episodes = contents.dataset.episodes().to_pylist()
    if not episodes:
        return _CHECK.found("note", "The dataset has no episodes.", faulty=0, episodes=0)
    used = {item_id for episode in episodes for name in _SHARED for item_id in episode[name]}
    train = contents.splits["train"].select(["item_id", "media_id", "kind", "modifier", "noun"])
    rows = tuples(train.filter(among("item_id", used)), *train.column_names)
    items = {row[0]: (row[1], row[2:]) for row in rows}
    targets = [(episode["kind"], episode["modifier"], episode["noun"]) for episode in episodes]
    alike = {target: recorded.alike(target) for target in set(targets)}
    images_with = defaultdict(set)
    for row in contents.pairs_among("train", set().union(*alike.values()), "media_id"):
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
        return _CHECK.found("fail", message, faulty, **figures)
    message = (
        f"In all {counted(len(episodes), 'episode')} every item is of train, and no support "
        "image has the target or a synonym."
    )
    return _CHECK.found("pass", message, (), **figures)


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
