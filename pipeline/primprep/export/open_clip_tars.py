"""Write one split for the open_clip trainer: tars of pictures and captions, and sizes.json."""

import json
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from primprep.export.samples import Samples
from primschema.layers import Layer
from primschema.layers.members import PICTURE_EXTENSIONS
from primschema.storage.tar_writing import add_member, end_archive

_SAMPLES_IN_A_READ = 64
_IN_JSON = ("media_id", "text_id", "negatives")


def write_split(
    folder: Path, layer: Layer, samples: Samples, shard_size: int, advance: Callable[[int], None]
) -> int:
    """Return the number of tars.

    They are of equal size, since open_clip takes as many batches from each of its workers.
    """
    total = len(samples.captions)
    if not (count := -(-total // shard_size)):
        return 0
    folder.mkdir(parents=True)
    sizes = {}
    for number, (first, end) in enumerate(pairwise(n * total // count for n in range(count + 1))):
        name = f"{number:05d}.tar"
        sizes[name] = end - first
        with (folder / name).open("wb") as tar:
            members = _members(layer, samples.captions[first:end], samples.pictures)
            for key, sample in enumerate(members, first):
                for extension, data in sample.items():
                    add_member(tar, f"{key:09d}.{extension}", data)
            end_archive(tar)
        advance(end - first)
    (folder / "sizes.json").write_text(json.dumps(sizes, indent=1) + "\n")
    return count


def tar_pattern(folder: Path, count: int) -> str:
    """The tars of a split, in the brace notation that open_clip expands."""
    return str(folder / (f"{{00000..{count - 1:05d}}}.tar" if count > 1 else "00000.tar"))


def _members(layer: Layer, captions: pa.Table, pictures: pa.Table) -> Iterator[dict[str, bytes]]:
    for batch in captions.to_batches(_SAMPLES_IN_A_READ):
        rows = pictures.take(batch["picture"]).to_pylist()
        for caption, stored in zip(batch.to_pylist(), layer.members_of(rows), strict=True):
            fields = {name: caption[name] for name in _IN_JSON if name in caption}
            yield {
                **{name: data for name, data in stored.items() if name in PICTURE_EXTENSIONS},
                "txt": caption["text"].encode(),
                "json": json.dumps(fields).encode(),
            }
