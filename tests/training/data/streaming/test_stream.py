"""ShardStream, in someone's own loop."""

import pickle
import shutil
from copy import deepcopy
from itertools import islice

import pytest
import torch
import webdataset
from torch.utils.data import DataLoader

from http_server import serving
from primschema import Dataset, DatasetError
from primtrain import ShardDataset, ShardStream, collate
from primtrain.data.shards import Visit
from training.toy import write_dataset
from training.toy_effects import question_world
from training.toy_layers import add_layer

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")

TAR = "train/shard-00001.tar"


@pytest.fixture
def root(tmp_path):
    """100 training items in shards of 17, 17 and 6 images."""
    return write_dataset(tmp_path / "set", **question_world(), task="vqa", images_per_shard=17)


@pytest.fixture
def server(root, monkeypatch):
    monkeypatch.setattr("primschema.storage.remote.RETRY_PAUSES_SECONDS", (0.001,) * 4)
    monkeypatch.setattr("primtrain.data.streaming.cache.BLOCK_BYTES", 8192)
    with serving(root.parent) as server:
        yield server


def stream(location, **options):
    return ShardStream(location, "train", **{"batch_size": 12, "shuffle_buffer": 10} | options)


def ids(batches):
    return [batch["item_id"] for batch in batches]


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = [found[key] for key in expected], list(expected.values())
    if torch.is_tensor(expected):
        torch.testing.assert_close(found, expected, rtol=0, atol=0)
    elif isinstance(expected, list | tuple):
        for one, other in zip(found, expected, strict=True):
            assert_same(one, other)
    else:
        assert found == expected


def assert_as_the_dataset_gives(batches, dataset, seed=0, epoch=0):
    rows, seen = {item_id: row for row, item_id in enumerate(dataset.item_ids)}, []
    for batch in batches:
        visits = [Visit(rows[item_id], seed, epoch) for item_id in batch["item_id"]]
        assert_same(batch, collate(dataset.__getitems__(visits)))
        seen += batch["item_id"]
    assert sorted(seen) == sorted(rows)


@pytest.mark.parametrize("task", ["compositions", "vqa", "tvg"])
def test_batches_and_masks_are_those_of_the_dataset(datasets, task):
    batches = stream(datasets[task], seed=3)
    for epoch in range(2):
        found = list(batches)
        assert len(found) == len(batches)
        assert "epoch_masks" in found[0]
        assert_as_the_dataset_gives(found, ShardDataset(datasets[task], "train"), 3, epoch)


def test_layers_are_streamed_from_a_url_without_the_items_they_lack(root, server, capsys):
    add_layer(root, "images", "images", lacking={f"train{n}" for n in range(34, 40)})
    add_layer(add_layer(root, "clips", "frames"), "mine", "columns")
    add_layer(root, "clip", "features", lacking={"train0"})
    options = {"layers": ["images", "clips", "mine"], "features": "clip", "columns": ["text"]}
    batches = stream(server.url, **options)
    assert "Leaving out 17 items of 100" in capsys.readouterr().err
    assert_as_the_dataset_gives(batches, ShardDataset(root, "train", **options))


@pytest.mark.parametrize(("ranks", "workers"), [(1, 5), (5, 0), (2, 3)])
def test_batches_do_not_depend_on_ranks_or_workers(root, ranks, workers):
    loaders = [
        DataLoader(stream(root, rank=rank, world_size=ranks), None, num_workers=workers)
        for rank in range(ranks)
    ]
    steps = list(zip(*map(ids, loaders), strict=True))
    assert {len(loader) for loader in loaders} == {len(steps)}
    assert [[each for part in step for each in part] for step in steps] == ids(stream(root))


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_agree_on_the_epoch(root, persistent):
    alone, shared = stream(root), stream(root)
    epochs = [ids(alone) for _ in range(5)]
    loader = DataLoader(shared, None, num_workers=2, persistent_workers=persistent)
    for expected in epochs[:2]:
        torch.manual_seed(0)  # Then every pass has the same worker seeds.
        assert ids(loader) == expected
    assert ids(islice(loader, 1)) == epochs[2][:1]
    assert ids(shared) == epochs[3]
    assert ids(loader) == epochs[4]
    shared.set_epoch(1, step=3)
    assert (ids(loader), ids(loader)) == (epochs[1][3:], epochs[2])


def test_a_spawned_worker_knows_its_rank_and_epoch(root, monkeypatch):
    monkeypatch.setattr("torch.distributed.is_initialized", lambda: True)
    monkeypatch.setattr("torch.distributed.get_rank", lambda: 1)
    monkeypatch.setattr("torch.distributed.get_world_size", lambda: 2)
    options = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "spawn"}
    loader, expected = DataLoader(stream(root), None, **options), stream(root, rank=1, world_size=2)
    assert [ids(loader), ids(loader)] == [ids(expected), ids(expected)]


def test_it_resumes_at_any_step_and_reads_no_earlier_window(root, server):
    batches = stream(server.url)
    whole, requests = ids(batches), []
    for step in range(len(whole) + 1):
        batches.set_epoch(0, step)
        server.asked.clear()
        assert ids(batches) == whole[step:]
        requests.append(server.asked.total())
    assert requests[0] > requests[-2] > requests[-1] == 0
    with pytest.raises(ValueError, match="no step 10"):
        batches.set_epoch(0, 10)


def test_evaluation_is_in_stored_order_with_no_masks(root, tmp_path):
    batches = ShardStream(root, "test", 7, train=False, shuffle_buffer=3)
    stored = ShardDataset(root, "test").item_ids
    assert [each for batch in ids(batches) for each in batch] == stored
    assert "epoch_masks" not in next(iter(pickle.loads(pickle.dumps(batches))))
    shares = [ShardStream(root, "test", 2, train=False, rank=n, world_size=3) for n in range(3)]
    assert [len(ids(share)) for share in shares] == list(map(len, shares)) == [20, 20, 0]
    empty = write_dataset(tmp_path / "other", question_world()["train"], task="vqa")
    assert list(ShardStream(empty, "val", train=False)) == []


def test_it_takes_the_stages_of_webdataset(root):
    counts = stream(root).compose(webdataset.map(lambda batch: len(batch["item_id"])))
    assert sum(DataLoader(counts, None, num_workers=2)) == 100


def test_wrong_arguments_are_refused(root):
    with pytest.raises(ValueError, match="cannot be shared by 13 ranks"):
        next(iter(stream(root, rank=0, world_size=13)))
    with pytest.raises(ValueError, match="must be positive"):
        stream(root, shuffle_buffer=0)
    with pytest.raises(DatasetError, match="no split 'dev'"):
        ShardStream(root, "dev")


def damage(path, offset, fault):
    data = bytearray(path.read_bytes())
    data[offset + 130] ^= fault == "altered"
    ends = {"cut at a header": offset - 512, "cut in a member": offset + 130, "cut at the end": -1}
    path.write_bytes(data[: ends.get(fault)])
    if fault == "missing":
        path.unlink()


def first_offset(root):
    return Dataset(root).table("train/items-00001.parquet")["features_offset"][9].as_py()


@pytest.mark.parametrize("way", ["folder", "url", "cache"])
@pytest.mark.parametrize(
    "fault", ["cut at a header", "cut in a member", "cut at the end", "altered", "missing"]
)
def test_a_damaged_shard_is_an_error(root, server, tmp_path, way, fault):
    damage(root / TAR, first_offset(root), fault)
    cache = tmp_path / "cache" if way == "cache" else None
    with pytest.raises(DatasetError, match=f"{TAR} is {fault.split()[0]}"):
        list(stream(root if way == "folder" else server.url, cache=cache))


def test_an_altered_layer_is_an_error(root):
    tar = add_layer(root, "clip", "features") / "layers/clip" / TAR
    damage(tar, 512, "altered")
    for options in ({"layers": ["clip"]}, {"features": "clip"}):
        with pytest.raises(DatasetError, match=f"layers/clip/{TAR} is altered"):
            list(stream(root, **options))


def test_the_cache_serves_later_epochs_and_mends_itself(root, server, tmp_path):
    dataset, batches = ShardDataset(root, "train"), stream(server.url, cache=tmp_path / "cache")
    assert_as_the_dataset_gives(batches, dataset)
    server.asked.clear()
    assert_as_the_dataset_gives(batches, dataset, epoch=1)
    assert not [path for path, _ in server.asked if path.endswith(".tar")]
    for block in (tmp_path / "cache/primtrain-blocks").iterdir():
        block.write_bytes(bytes(block.stat().st_size))
    assert_as_the_dataset_gives(batches, dataset, epoch=2)


def test_a_bad_download_does_not_stay_in_the_cache(root, server, tmp_path):
    sound = shutil.copy(root / TAR, tmp_path)
    damage(root / TAR, first_offset(root), "altered")
    with pytest.raises(DatasetError):
        list(stream(server.url, cache=tmp_path / "cache"))
    shutil.copy(sound, root / TAR)
    assert len(list(stream(server.url, cache=tmp_path / "cache"))) == 9


def test_the_cache_keeps_to_its_size_and_to_its_own_files(root, server, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    batches = stream(server.url, cache=tmp_path, cache_gb=30e-6)
    assert_as_the_dataset_gives(
        DataLoader(batches, None, num_workers=2), ShardDataset(root, "train")
    )
    sizes = [block.stat().st_size for block in (tmp_path / "primtrain-blocks").iterdir()]
    assert 0 < sum(sizes) <= 30_000
    assert (tmp_path / "notes.txt").exists()


@pytest.mark.parametrize("copied", [deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_counts_its_own_epochs(root, copied):
    original = stream(root)
    first = ids(original)
    twin = copied(original)
    assert first != ids(original) == ids(twin)


def test_an_evaluation_cannot_start_midway(root):
    with pytest.raises(ValueError, match="every pass gives all"):
        stream(root, train=False).set_epoch(0, 3)
