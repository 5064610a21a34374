"""What a dry run returns, and its warning when a disk is too small."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from primprep.recipes.base.estimate import Estimate, StageEstimate
from primschema._shared.console import warn
from primschema._shared.text import byte_size


class DiskUse(NamedTuple):
    folder: Path
    bytes: int
    free: int


class DryRun(NamedTuple):
    """What a build would make.

    Attributes:
        out: The folder that it would write.
        splits: The counts of media and items in each split.
        disk: The space that the "dataset" and the "cache" would take, and the space that is free.
        stages: How much of each stage the cache holds.
        unknown: What only opening the images, videos or features would tell.
        warnings: What the build would warn of.
    """

    out: Path
    splits: dict[str, dict[str, int]]
    disk: dict[str, DiskUse]
    stages: list[StageEstimate]
    unknown: list[str]
    warnings: list[str]

    @classmethod
    def of(cls, estimate: Estimate, out: Path, warnings: list[str]) -> "DryRun":
        places = {"dataset": out, "cache": estimate.engine.cache}
        sizes = {"dataset": round(estimate.dataset_bytes), "cache": round(estimate.cache_bytes)}
        disk = {name: DiskUse(places[name], sizes[name], _free(places[name])) for name in places}
        warnings = [*warnings, *_room_warnings(places, sizes)]
        for warning in warnings:
            warn(warning)
        return cls(out, estimate.splits, disk, estimate.stages, estimate.unknown, warnings)


def _room_warnings(places: dict[str, Path], sizes: dict[str, int]) -> Iterator[str]:
    by_device = defaultdict(list)
    for name, place in places.items():
        by_device[_device(place)].append(name)
    for names in by_device.values():
        needed, free = sum(sizes[name] for name in names), _free(places[names[0]])
        if needed > free:
            yield (
                f"The disk of {' and '.join(str(places[name]) for name in names)} has too little "
                f"room: {byte_size(free)} free, for about {byte_size(needed)}."
            )


def _free(place: Path) -> int:
    return shutil.disk_usage(_nearest_existing(place)).free


def _device(place: Path) -> int:
    return _nearest_existing(place).stat().st_dev


def _nearest_existing(place: Path) -> Path:
    place = place.resolve()
    return next(path for path in (place, *place.parents) if path.exists())
