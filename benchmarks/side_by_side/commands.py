"""The rows that time whole commands, start-up included."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from primprep.language import find_parser
from primschema import Dataset, PrimError
from primschema.manifest import FileRecord

from .bench import Bench, Unavailable, primprep, python
from .timing import Row, Way, require

_COLUMNS = ["media_id", "text_id", "modifier", "noun"]
# They are two parsers. docs/results.md scores each against the published lists.
_LEAST_F1 = 0.85


def text(bench: Bench) -> Iterator[Row]:
    if not (flickr := bench.real("flickr30k-entities")):
        raise Unavailable("it needs Flickr30k Entities' annotations in DATA/flickr30k-entities")
    try:
        find_parser(f"spacy:{bench.spacy_model}")
    except PrimError:
        raise Unavailable("it needs `python -m spacy download en_core_web_md`") from None
    folder = bench.folder()

    def with_spacy() -> Path:
        script, out = Path(__file__).with_name("spacy_pairs.py"), folder / "spacy.parquet"
        python("-P", script, flickr, bench.spacy_model, out, OMP_NUM_THREADS="1")
        return out

    def pairs() -> Path:
        out = folder / "ours.parquet"
        primprep("pairs", flickr, "--out", out, "--cache", bench.emptied("empty-cache"))
        return out

    def build() -> Path:
        places = "--out", bench.emptied("ours"), "--cache", bench.emptied("empty-cache")
        primprep("build", "compflickr", "--source", flickr, "--regions", "none", *places)
        return places[1]

    def in_the_test_split(theirs: Path, out: Path) -> str:
        items = Dataset(out).items("test", _COLUMNS)
        images = set(items["media_id"].to_pylist())
        expected = {pair for pair in _pairs(pq.read_table(theirs)) if pair[0] in images}
        return _f1(expected, _pairs(items))

    ways = [
        Way(
            "CompFlickr's text stages",
            pairs,
            lambda *files: _f1(*(_pairs(pq.read_table(file)) for file in files)),
            bench.target("6x", ""),
        ),
        Way(
            "  with boxes, splits, shards, episodes",
            build,
            in_the_test_split,
            bench.target("7x", ""),
        ),
    ]
    yield Row(with_spacy, ways, 158_915, "captions")


def _pairs(table: pa.Table) -> set[tuple[str, ...]]:
    return set(zip(*(table[name].to_pylist() for name in _COLUMNS), strict=True))


def _f1(one: set[tuple[str, ...]], other: set[tuple[str, ...]]) -> str:
    f1 = 2 * len(one & other) / (len(one) + len(other))
    return require(f1 >= _LEAST_F1, f"pair F1 {f1:.3f}")


def rebuild(bench: Bench) -> Iterator[Row]:
    """Features are of timm's pretrained ResNet-50, the default."""
    coco = "build", "compcoco", "--source", bench.corpus("coco-mini", "coco")
    yield _rebuild(bench, "held-out pairs", coco, ("--holdout", 2))
    clevr = "effects", "--task", "vqa", "--source", bench.corpus("clevr-mini", "clevr")
    flags = "--skip-missing", "--scorer", "labels", "--mask-epochs", 1
    yield _rebuild(bench, "mask rates", (*clevr, *flags), ("--word-equivariant", 0.9))


def _rebuild(
    bench: Bench, changed: str, command: tuple[object, ...], change: tuple[object, ...]
) -> Row:
    out, cache = bench.folder() / "dataset", bench.scratch / "empty-cache"

    def build(*flags: object) -> dict[str, FileRecord]:
        primprep(*command, *flags, "--device", bench.device, "--out", out, "--cache", cache)
        return Dataset(out).manifest.files

    def first_build() -> dict[str, FileRecord]:
        bench.emptied(cache.name)
        return build()

    def agreement(first: dict[str, FileRecord], second: dict[str, FileRecord]) -> str:
        for stage in cache.iterdir():
            if stage.is_dir() and stage.name != "regions":
                shutil.rmtree(stage)
        return require(first != second == build(*change), "same bytes as from features alone")

    way = Way(
        f"Rebuild with other {changed}", lambda: build(*change), agreement, bench.target("10x", "")
    )
    return Row(first_build, [way], 1, "dataset")


def help_texts(bench: Bench) -> Iterator[Row]:
    """Beside an interpreter that does nothing."""
    # With bytecode kept, as after an install.
    run = partial(python, PYTHONDONTWRITEBYTECODE="")
    ways = [
        Way(f"{name} --help", partial(run, "-m", name, "--help"), lambda *_: "", "0.5 s")
        for name in ("primprep", "primtrain")
    ]
    yield Row(lambda: python("-c", ""), ways, 1, "command", brief=True)
