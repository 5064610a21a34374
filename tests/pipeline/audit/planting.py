"""Small built datasets, and copies of them with a fault that only an audit can find."""

import json
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from primprep.cli import main
from primprep.language import find_parser
from primprep.language.builtin.lexicon import Lexicon
from primprep.language.rules import find_pairs
from primprep.sample import write_sample
from primprep.writing.seal import seal_dataset
from primschema import Dataset
from primschema.hashing import item_id
from primschema.manifest import REJECTS_NAME, SplitRecord, media_table_name
from primschema.tables import EPISODES, LOCATION_FIELDS, MEDIA, REJECTS
from primschema.tasks import FORMATS
from primschema.writer import Sample, seal, write_shard

TASKS = ("compositions", "vqa", "tvg")

_one_lexicon = cache(Lexicon)  # Loading it would be most of each test's time.


@pytest.fixture(scope="module")
def built(tmp_path_factory, request):
    """A folder with `world`, and a dataset of it for each task. A test run builds it once."""
    root = tmp_path_factory.getbasetemp() / "audited"
    if not (root / "compositions").exists():
        world = root / "world"
        write_sample(world, count=48, seed=0, parts=["coco", "clevr", "charades"])
        generator = np.random.default_rng(0)
        clips = {video.stem: generator.normal(size=(12, 16)) for video in world.rglob("*.mp4")}
        np.savez(root / "clips.npz", **clips)
        scheduler = request.getfixturevalue("scheduler")
        common = ["--source", world, "--cache", root / "cache", "--scheduler", scheduler]
        commands = {
            "bare": ["build", "compcoco", "--regions", "none", "--episodes", 20],
            "vqa": ["effects", "--task", "vqa", "--regions", "none", "--scorer", "random"],
            "tvg": ["effects", "--task", "tvg", "--features", root / "clips.npz"],
        }
        commands["tvg"] += ["--mask-epochs", 1]
        for name, command in commands.items():
            assert main([*map(str, [*command, *common, "--out", root / name])]) == 0
        # Made-up features spare the quick tests a model.
        copy = Copy(root / "bare")
        copy.update(feature_dim=64)
        for samples in copy.splits.values():
            samples[:] = [
                replace(s, features=generator.random((len(s.boxes), 64))) for s in samples
            ]
        copy.write(root / "compositions")
    return root


@pytest.fixture
def primprep(capsys, tmp_path, monkeypatch):
    """Run a command in tmp_path. Gives its parsed JSON, or else what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRIMPREP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("COLUMNS", "400")
    for module in ("primprep.language.builtin", "primprep.audit.compositions.leaks"):
        monkeypatch.setattr(f"{module}.Lexicon", _one_lexicon)

    def run(*arguments, status=0):
        capsys.readouterr()
        ended = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert ended == status, printed
        return json.loads(printed.out) if "--json" in arguments else printed

    return run


class Copy:
    """A dataset in memory. Change it, then `write` it with a manifest that agrees with it."""

    def __init__(self, root):
        dataset = Dataset(root)
        self.manifest = dataset.manifest
        self.episodes, self.rejects = dataset.episodes().to_pylist(), dataset.rejects().to_pylist()
        self.splits = {split: list(_samples(dataset, split)) for split in self.manifest.splits}
        self.media = {}

    def with_media_tables(self, root):
        """A copy has none by default, like a dataset of an earlier release."""
        self.media = {split: Dataset(root).media(split).to_pylist() for split in self.splits}
        return self

    def items(self, split):
        return [item for sample in self.splits[split] for item in sample.items]

    def update(self, **fields):
        self.manifest = self.manifest.model_copy(update=fields)

    def add_caption(self, split, text, only=None):
        """Give the split's first image a caption whose pairs, or those of one noun, are `seen`."""
        sample = self.splits[split][0]
        (tokens,) = find_parser("builtin").load("cpu").parse([text])
        columns = {"words": "text", "lemmas": "lemma", "upos": "upos", "xpos": "xpos"}
        columns |= {"char_starts": "start", "char_ends": "end"}
        words = {name: [getattr(t, field) for t in tokens] for name, field in columns.items()}
        for number, pair in enumerate(find_pairs(tokens)):
            if only in (None, pair.noun):
                item = sample.items[0] | words | pair._asdict()
                del item["nominal"]
                item |= {"text": text, "text_id": "planted", "novelty": "seen", "heldout_pairs": []}
                sample.items.append(item | {"item_id": item_id(sample.media_id, f"{number}")})

    def write(self, out):
        schema, files, splits = FORMATS[self.manifest.task].schema, {}, {}
        for split, samples in self.splits.items():
            shards = []
            for number, first in enumerate(range(0, len(samples), 25)):
                shard, written = write_shard(out, split, number, samples[first:][:25], schema)
                shards.append(shard)
                files |= written
            labels = Counter(item["novelty"] for item in self.items(split) if "novelty" in item)
            splits[split] = SplitRecord(shards=shards, novelty=labels)
        tables = {REJECTS_NAME: (self.rejects, REJECTS)}
        tables |= {media_table_name(split): (rows, MEDIA) for split, rows in self.media.items()}
        if self.manifest.episodes:
            tables[self.manifest.episodes.files[0]] = self.episodes, EPISODES
        for name, (rows, its_schema) in tables.items():
            (out / name).parent.mkdir(exist_ok=True)
            pq.write_table(pa.Table.from_pylist(rows, its_schema), out / name)
            files[name] = seal(out / name)
        seal_dataset(out, self.manifest.model_copy(update={"splits": splits, "files": files}))
        return out


def renamed(sample, media_id):
    items = [
        item | {"media_id": media_id, "item_id": item_id(media_id, item["item_id"])}
        for item in sample.items
    ]
    return replace(sample, media_id=media_id, items=items)


def _samples(dataset, split):
    located = {field.name for field in LOCATION_FIELDS}
    for media_id, group in groupby(dataset.items(split).to_pylist(), itemgetter("media_id")):
        rows = list(group)
        yield Sample(
            media_id,
            [{name: row[name] for name in row if name not in located} for row in rows],
            None if rows[0]["boxes_offset"] is None else dataset.boxes(rows[0]),
            dataset.features(rows[0]) if dataset.manifest.feature_dim else None,
        )
