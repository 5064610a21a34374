"""Datasets at URLs, on a loopback server that fails on request."""

import multiprocessing
import pickle
import shutil
import socket
import threading

import fsspec
import psutil
import pytest
from fsspec.registry import known_implementations

from http_server import Server, serving
from primschema import Dataset, DatasetError
from primschema.verification import verify
from schemas.small_datasets import TAR, assert_same_arrays


@pytest.fixture
def server(root):
    with serving(root.parent) as server:
        yield server


def read_all(dataset):
    return dataset.features_of(dataset.items("train").to_pylist())


def test_a_server_without_listings_is_read_and_verified(server, root):
    dataset = pickle.loads(pickle.dumps(Dataset(f"{server.url}/")))
    assert dataset.root == server.url
    assert_same_arrays(dataset, Dataset(root))
    assert verify(dataset) == []
    assert (f"/set/{TAR}", None) not in server.asked


def test_the_reads_of_a_batch_are_in_flight_together(server):
    dataset = Dataset(server.url)
    items = dataset.items("train").to_pylist()
    dataset.features(items[0])
    together = threading.Barrier(8, timeout=30)

    def wait_for_the_others(*_):
        together.wait()

    server.fault = wait_for_the_others
    dataset.features_of(items[:16])
    assert not together.broken


@pytest.mark.parametrize("fault", [503, 429, "hang up", "short"])
def test_a_failed_read_is_tried_again(server, root, fault):
    dataset = Dataset(server.url)
    server.fault = lambda path, wanted, attempt: fault if attempt <= 2 else None
    assert_same_arrays(dataset, Dataset(root))
    assert verify(dataset) == []


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (503, f"Cannot read .*{TAR} in 5 tries .*503"),
        ("hang up", f"Cannot read .*{TAR} in 5 tries"),
        ("short", f"{TAR} is cut short"),
        ("wrong", f"{TAR} is altered"),
        ("whole", "ignores range requests"),
        (403, f"No access to .*{TAR}"),
        (404, f"{TAR} is missing"),
    ],
)
def test_a_lasting_fault_gives_one_message_and_no_data(server, fault, message):
    server.fault = lambda path, wanted, attempt: fault if wanted else None
    with pytest.raises(DatasetError, match=message):
        read_all(Dataset(server.url))
    if fault in ("whole", 403, 404):
        assert sum(count for (path, _), count in server.asked.items() if TAR in path) == 1


@pytest.mark.parametrize("archived", [False, True])
def test_a_silent_server_is_given_up(server, monkeypatch, archived):
    monkeypatch.setattr("primschema.storage.remote.SILENCE_SECONDS", 0.1)
    server.fault = lambda *_: "stall"
    with pytest.raises(DatasetError, match=r"Cannot open" if archived else "5 tries .* in time"):
        Dataset(f"zip://::{server.url}.zip" if archived else server.url)


def test_a_silent_s3_server_is_given_up(monkeypatch):
    pytest.importorskip("s3fs")
    monkeypatch.setattr("primschema.storage.remote.SILENCE_SECONDS", 0.1)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setitem(fsspec.config.conf, "s3", {"anon": True, "endpoint_url": endpoint})
        with pytest.raises(DatasetError, match=r"5 tries .* in time"):
            Dataset("s3://bucket/set")


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda data: data[:4096], "has 4,096 bytes, not"),
        (lambda data: data[:5000], "has 5,000 bytes, not"),
        (lambda data: b"", "has 0 bytes, not"),
        (lambda data: data + b"\0", "has more than"),
        (lambda data: data[:-1] + b"?", "is altered"),
    ],
)
def test_verify_names_a_damaged_shard(server, root, damage, problem):
    (root / TAR).write_bytes(damage((root / TAR).read_bytes()))
    (found,) = verify(Dataset(server.url))
    assert found.startswith(f"{TAR} {problem}")


def test_verify_fetches_only_a_few_chunks_ahead(server):
    dataset = Dataset(server.url)
    size = dataset.manifest.files[TAR].size
    next(dataset.storage.chunks(dataset.path(TAR), size))
    assert sum(TAR in path for path, _ in server.asked) < size / 4096 / 2


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_reads_and_leaves_its_parent_able_to(server, root):
    dataset = Dataset(server.url)
    read_all(dataset)
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=assert_same_arrays, args=(dataset, Dataset(root)))
    child.start()
    child.join()
    assert child.exitcode == 0
    assert_same_arrays(dataset, Dataset(root))


def test_a_dead_server_is_not_taken_for_a_missing_dataset(server):
    with pytest.raises(DatasetError, match="No dataset at"):
        Dataset(f"{server.url}/elsewhere")
    with Server(server.folder) as stopped:
        pass
    with pytest.raises(DatasetError, match=r"Cannot read .* Check the address"):
        Dataset(stopped.url)


def test_an_archive_is_not_opened_again_for_every_read(root, tmp_path_factory):
    archive = shutil.make_archive(tmp_path_factory.mktemp("zip") / "set", "zip", root, ".")
    dataset = Dataset(f"zip://::{archive}")
    item, before = dataset.items("train").to_pylist()[0], psutil.Process().num_fds()
    for _ in range(100):
        assert (dataset.features(item) == Dataset(root).features(item)).all()
    assert psutil.Process().num_fds() < before + 20


def test_a_missing_back_end_is_named(monkeypatch):
    absent = {"class": "absent_module.FileSystem", "err": "Install s3fs to access S3"}
    monkeypatch.setitem(known_implementations, "absent", absent)
    with pytest.raises(DatasetError, match="pip install s3fs"):
        Dataset("absent://bucket/set")
    with pytest.raises(DatasetError, match=r"Cannot open nonsense://set .*not known"):
        Dataset("nonsense://set")


def test_a_file_system_that_is_not_asynchronous_is_read_and_listed(root):
    memory = fsspec.filesystem("memory")
    memory.put(str(root), "/above/set", recursive=True)
    memory.pipe("/above/set/train/shard-00009.tar", b"")
    try:
        dataset = Dataset("memory://above")
        assert_same_arrays(dataset, Dataset(root))
        assert verify(dataset) == ["train/shard-00009.tar is not in the manifest"]
    finally:
        memory.rm("/above", recursive=True)
