"""Small datasets, written with primschema alone."""

import json
from collections import Counter
from itertools import product
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from primschema import Dataset, Manifest
from primschema.hashing import item_id
from primschema.manifest import MANIFEST_NAME, PHRASES_NAME, EpisodesRecord, SplitRecord
from primschema.tables import EPISODES, PHRASES
from primschema.tasks import FORMATS
from primschema.writer import Sample, seal, write_shard
from primtrain.data.pair_batches import InputLimits, PairBatcher
from primtrain.data.vocabulary import Vocabulary
from primtrain.tasks import find_task, open_benchmark

COLOURS = ("red", "green", "blue", "white")
SHAPES = {"ball": "rolls", "box": "stands", "kite": "flies"}
HELD_OUT = ("red", "kite")
TINY_MODEL = ("--width", "32", "--heads", "2", "--batch-size", "32", "--device", "cpu")
BRIEFLY = (*TINY_MODEL, "--epochs", "2")
LISTS = ("support_modifier", "support_noun", "query")


def image(media_id, text, *pairs, novelty="seen", features=None):
    """An image with one caption, and an item for each pair of word positions."""
    words = text.split()
    items = [
        {
            "item_id": item_id(media_id, "0", pair),
            "media_id": media_id,
            "text": text,
            "words": words,
            "width": 100,
            "height": 50,
            "modifier": " ".join(words[pair[0] : pair[0] + 1]).lower(),
            "noun": " ".join(words[pair[1] : pair[1] + 1]).lower(),
            "modifier_index": pair[0],
            "noun_index": pair[1],
            "novelty": novelty,
        }
        for pair in pairs
    ]
    rows = 0 if features is None else len(features)
    boxes = np.arange(4 * rows, dtype=np.float32).reshape(rows, 4)
    return Sample(media_id, items, boxes, None if features is None else np.float16(features))


def write_dataset(
    root,
    train,
    val=(),
    test=(),
    images_per_shard=50,
    episodes=(),
    task="compositions",
    settings=None,
    phrases=(),
    **others,
):
    splits, files, feature_dim = {}, {}, 0
    for split, samples in {"train": train, "val": val, "test": test, **others}.items():
        shards = []
        for number, start in enumerate(range(0, len(samples), images_per_shard)):
            chunk = samples[start : start + images_per_shard]
            shard, written = write_shard(root, split, number, chunk, FORMATS[task].schema)
            shards.append(shard)
            files |= written
            feature_dim = 0 if chunk[0].features is None else chunk[0].features.shape[1]
        items = [item for sample in samples for item in sample.items]
        novelty = Counter(str(item["novelty"]) for item in items if "novelty" in item)
        splits[split] = SplitRecord(shards=shards, novelty=novelty)
    record = None
    if episodes:
        name = "episodes/episodes-00000.parquet"
        (root / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.Table.from_pylist(episodes, EPISODES), root / name)
        files[name] = seal(root / name)
        shots = len(episodes[0]["query"])
        record = EpisodesRecord(shots=shots, count=len(episodes), seed=0, files=[name])
    if phrases:
        pq.write_table(pa.Table.from_pylist(phrases, PHRASES), root / PHRASES_NAME)
        files[PHRASES_NAME] = seal(root / PHRASES_NAME)
    manifest = Manifest(
        task=task,
        name="toy",
        corpus="toy",
        feature_dim=feature_dim,
        settings=settings or {},
        splits=splits,
        episodes=record,
        files=files,
    )
    root.mkdir(parents=True, exist_ok=True)
    (root / MANIFEST_NAME).write_text(manifest.to_json())
    return root


def world(with_features=True, seed=0):
    """The verb tells the shape. Only region 1, not the whole image, tells the colour."""
    noise = np.random.default_rng(seed)

    def split(name, copies, with_novel):
        samples = []
        for copy, colour, shape in product(range(copies), COLOURS, SHAPES):
            novel = (colour, shape) == HELD_OUT
            if novel and not with_novel:
                continue
            features = noise.normal(0, 0.1, (2 + copy % 3, 8))
            features[1, COLOURS.index(colour)] += 1
            sample = image(
                f"{name}-{colour}-{shape}-{copy}",
                f"A {colour} {shape} {SHAPES[shape]}" + " there" * (copy % 2),
                (1, 2),
                novelty="novel" if novel else "seen",
                features=features if with_features else None,
            )
            samples.append(sample)
        return samples

    return {
        "train": split("train", 24, with_novel=False),
        "val": split("val", 2, with_novel=True),
        "test": split("test", 6, with_novel=True),
    }


def draw_episodes(train, seed=0, count=8, shots=4):
    random, episodes = Random(seed), []
    items = [item for sample in train for item in sample.items]
    for target in random.sample(items, count):
        lists = {}
        for name, shared in zip(LISTS, [(True, False), (False, True), (True, True)], strict=True):
            pool = [
                item["item_id"]
                for item in items
                if (item["modifier"] == target["modifier"], item["noun"] == target["noun"])
                == shared
            ]
            lists[name] = random.sample(pool, shots)
        episodes.append({"modifier": target["modifier"], "noun": target["noun"], **lists})
    return episodes


def methods(task):
    return [method.name for method in find_task(task).methods]


def read(run, name):
    return json.loads((run / name).read_text())


def weights(run):
    return (run / "model.safetensors").read_bytes()


def loaded_steps(objective, epoch=0, ranks=1):
    return [
        [objective.load(part.request) for part in step] for step in objective.steps(epoch, ranks)
    ]


def step_loss(objective, model, step):
    return sum(part.weight * objective.loss(model, objective.load(part.request)) for part in step)


def pair_batcher(root, split="train", max_tokens=64, max_regions=100, visual_input="all"):
    """A split's batcher, and the training vocabulary."""
    dataset = Dataset(root)
    vocabulary = Vocabulary.from_texts(dataset.items("train")["words"])
    table = open_benchmark(dataset).splits[split]
    limits = InputLimits(max_tokens, max_regions, visual_input)
    return PairBatcher(dataset, table, vocabulary, limits), vocabulary
