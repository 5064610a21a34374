"""Datasets on a real S3-compatible server. `make test-s3` installs it and runs these."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from primprep.cli import main
from primschema import Dataset, DatasetError
from primschema.verification import verify
from schemas.small_datasets import TAR, assert_same_arrays
from servers import accepts, free_ports, listening_hosts, running, wait_until

pytestmark = pytest.mark.slow
s3fs = pytest.importorskip("s3fs")

WEED = shutil.which("weed", path=Path(__file__).parents[2] / ".conda/seaweedfs/bin")
KEY, SECRET = "test-key", "test-secret"
IDENTITY = {
    "name": "tests",
    "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
    "actions": ["Admin", "Read", "Write", "List"],
}


@pytest.fixture(scope="module")
def seaweedfs():
    if not WEED:
        pytest.skip("needs SeaweedFS: run `make test-s3`")
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.{port}" for part in parts for port in ("port", "port.grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    # Not tmp_path, which can be too long for the name of a socket.
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        Path(folder, "s3.json").write_text(json.dumps({"identities": [IDENTITY]}))
        command = [
            *(WEED, f"-logdir={folder}", "server", f"-dir={folder}", "-s3", "-s3.config=s3.json"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-s3.port.iceberg=0", "-s3.iam=false", "-master.volumeSizeLimitMB=64"),
            *(f"-{part}.localSocket={folder}/{part}.sock" for part in ("filer", "s3")),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        options = {"cwd": folder, "env": {"HOME": folder}, "stdout": log, "stderr": log}
        with running(command, **options) as server:
            wait_until(lambda: server.poll() is not None or accepts(ports["s3.port"]))
            assert server.poll() is None, Path(log.name).read_text()
            assert listening_hosts(server) == {"127.0.0.1"}
            yield f"http://127.0.0.1:{ports['s3.port']}"
    for part in parts:  # No flag moves these.
        Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock").unlink(
            missing_ok=True
        )


@pytest.fixture(autouse=True)
def configure(seaweedfs, monkeypatch, tmp_path):
    """Set what a user would, and leave botocore nowhere else to look for servers or keys."""
    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "FSSPEC_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)

    def configure(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()

    nowhere = str(tmp_path / "absent")
    configure(
        AWS_ENDPOINT_URL=seaweedfs,
        AWS_ACCESS_KEY_ID=KEY,
        AWS_SECRET_ACCESS_KEY=SECRET,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=nowhere,
        AWS_SHARED_CREDENTIALS_FILE=nowhere,
        BOTO_CONFIG=nowhere,
    )
    return configure


@pytest.fixture
def store(seaweedfs, configure):
    store = s3fs.S3FileSystem(endpoint_url=seaweedfs, key=KEY, secret=SECRET)
    if not store.exists("datasets"):
        store.mkdir("datasets")
    return store


@pytest.fixture
def url(store, root):
    url = f"s3://datasets/{uuid.uuid4().hex}/set"
    store.put(str(root), url, recursive=True)
    return url


def test_a_dataset_is_found_read_and_verified(url, root, capsys):
    dataset = Dataset(url.removesuffix("/set"))
    assert dataset.root == url
    assert_same_arrays(dataset, Dataset(root))
    assert main(["verify", url]) == 0
    assert f"{url} is sound" in capsys.readouterr().out


LOADER = """
import sys, torch, primtrain

remote, local = (primtrain.ShardDataset(place, "train") for place in sys.argv[1:3])
remote[0]  # The parent's connection is open when the workers start.
loader = torch.utils.data.DataLoader(
    remote, batch_size=8, num_workers=2, collate_fn=list, multiprocessing_context=sys.argv[3]
)
for epoch in range(2):
    items = [item for batch in loader for item in batch]
    assert len(items) == len(local)
    for index, item in enumerate([*items, remote[len(items) - 1]]):
        expected = local[min(index, len(items) - 1)]
        assert item["item_id"] == expected["item_id"]
        assert torch.equal(item["features"], expected["features"])
        assert torch.equal(item["boxes"], expected["boxes"])

remote, local = (primtrain.ShardStream(place, "train", 8) for place in sys.argv[1:3])
loader = torch.utils.data.DataLoader(
    remote, batch_size=None, num_workers=2, multiprocessing_context=sys.argv[3]
)
for batch, expected in zip(loader, local, strict=True):
    assert batch["item_id"] == expected["item_id"]
    assert torch.equal(batch["features"], expected["features"])
"""


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_a_data_loader_with_two_workers_reads_and_streams_it(url, root, start_method):
    command = [sys.executable, "-c", LOADER, url, root, start_method]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("damage", "problem", "refusal"),
    [
        (lambda data: data[:4096], "has 4,096 bytes", "is cut short"),
        (lambda data: data.replace(b"<f2", b"<i2"), "is altered", "is altered"),
        (None, "is missing", "is missing"),
    ],
)
def test_a_damaged_shard_is_named_and_never_served(store, url, root, damage, problem, refusal):
    if damage:
        store.pipe(f"{url}/{TAR}", damage((root / TAR).read_bytes()))
    else:
        store.rm(f"{url}/{TAR}")
    dataset = Dataset(url)
    (found,) = verify(dataset)
    assert found.startswith(f"{TAR} {problem}")
    with pytest.raises(DatasetError, match=f"{url}/{TAR} {refusal}"):
        dataset.features_of(dataset.items("train").to_pylist())


def test_a_stray_shard_is_named(store, url):
    store.pipe(f"{url}/train/shard-00009.tar", b"stray")
    assert verify(Dataset(url)) == ["train/shard-00009.tar is not in the manifest"]


@pytest.mark.parametrize("key", ["", "another-key"])
def test_missing_or_wrong_credentials_are_named(url, configure, key):
    configure(AWS_ACCESS_KEY_ID=key, AWS_SECRET_ACCESS_KEY=key)
    with pytest.raises(DatasetError, match=f"No access to {url}.*AWS_ACCESS_KEY_ID"):
        Dataset(url)


@pytest.mark.parametrize("absent", ["s3://datasets/absent", "s3://no-such-bucket/set"])
def test_an_absent_dataset_is_named(store, absent):
    with pytest.raises(DatasetError, match=f"No dataset at {absent}"):
        Dataset(absent)


def test_a_dead_server_is_named(configure):
    configure(AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_ports(1)[0]}", AWS_MAX_ATTEMPTS="1")
    with pytest.raises(DatasetError, match=r"Cannot read s3://datasets/set.*Could not connect"):
        Dataset("s3://datasets/set")
