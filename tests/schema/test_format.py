import io
import json
import pickle
import shutil

import numpy as np
import pytest

from primschema import Dataset, DatasetError, Manifest
from primschema.hashing import checksum, digest, draw, item_id
from primschema.manifest import SplitRecord
from primschema.tables import COMPOSITION_ITEMS, LOCATION_FIELDS
from primschema.verification import verify
from primschema.writer import Sample, write_shard

TAR = "train/shard-00000.tar"


def sample(media_id, rows, fill=1.0):
    blank = {field.name: None for field in COMPOSITION_ITEMS if field not in LOCATION_FIELDS}
    items = [blank | {"item_id": f"{media_id}-{n}", "media_id": media_id} for n in range(2)]
    boxes = np.arange(rows * 4, dtype=np.float32).reshape(rows, 4)
    return Sample(media_id, items, boxes, np.arange(rows * 3).reshape(rows, 3) * np.float16(fill))


def write(root, **splits):
    records, files = {}, {}
    for split, samples in splits.items():
        shard, its_files = write_shard(root, split, 0, samples, COMPOSITION_ITEMS)
        records[split] = SplitRecord(shards=[shard])
        files |= its_files
    manifest = Manifest(
        task="compositions", name="t", corpus="t", feature_dim=3, splits=records, files=files
    )
    (root / "manifest.json").write_text(manifest.to_json())
    return root


@pytest.fixture
def root(tmp_path):
    training = [sample("img.1", 2), sample("img.2", 5), sample("ü/3", 0)]
    return write(tmp_path / "set", train=training, test=[sample("4", 1)])


def edit_manifest(root, change):
    manifest = json.loads((root / "manifest.json").read_text())
    change(manifest)
    (root / "manifest.json").write_text(json.dumps(manifest))


def test_arrays_come_back_by_offset_even_after_pickling(root):
    dataset = pickle.loads(pickle.dumps(Dataset(root)))
    items = dataset.items("train").to_pylist()
    assert [item["media_id"] for item in items[::2]] == ["img.1", "img.2", "ü/3"]
    for item, rows in zip(items[::2], (2, 5, 0), strict=True):
        np.testing.assert_array_equal(dataset.features(item), sample("", rows).features)
        np.testing.assert_array_equal(dataset.boxes(item), sample("", rows).boxes)
    assert verify(dataset) == []


def test_an_offset_is_that_of_a_plain_npy_file(root):
    item = Dataset(root).items("train").to_pylist()[2]
    data = (root / item["shard"]).read_bytes()[item["features_offset"] :][: item["features_size"]]
    assert np.load(io.BytesIO(data)).dtype == np.float16
    assert checksum(data) == item["features_xxh3"]


def test_the_digests_of_format_1_never_change():
    assert item_id("42", "7", (2, 5), (6, 9)) == "ec3b2d5802139a7b043b721f96d81d61"
    assert digest({"b": 1, "a": "é"}) == "9aaeb29469dd08819e3e483ab02e745f"
    assert draw(0, "val", "42") == 7844059858676492551


def flip_a_feature_byte(root):
    item = Dataset(root).items("train").to_pylist()[-3]
    data = bytearray((root / TAR).read_bytes())
    data[item["features_offset"] + item["features_size"] - 1] ^= 1
    (root / TAR).write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (flip_a_feature_byte, "altered"),
        (lambda root: (root / TAR).write_bytes((root / TAR).read_bytes()[:3072]), "bytes|cut"),
        (lambda root: (root / TAR).unlink(), "missing"),
    ],
)
def test_a_damaged_shard_is_named_and_never_served(root, damage, fault):
    damage(root)
    dataset = Dataset(root)
    (problem,) = verify(dataset)
    assert TAR in problem
    with pytest.raises(DatasetError, match=f"{TAR}.*({fault})"):
        dataset.features(dataset.items("train").to_pylist()[-3])


def test_an_altered_index_is_never_served(root):
    shutil.copy(root / "test/items-00000.parquet", root / "train/items-00000.parquet")
    with pytest.raises(DatasetError, match="differs from its manifest"):
        Dataset(root).items("train")


def test_verify_finds_faults_that_digests_cannot(tmp_path, root):
    leaky = write(tmp_path / "a", train=[sample("1", 1)], test=[sample("1", 1)])
    assert verify(Dataset(leaky)) == ["test shares 1 media with train, such as 1"]
    not_finite = write(tmp_path / "b", train=[sample("1", 1, np.nan)])
    assert "not finite" in verify(Dataset(not_finite))[0]
    shutil.copy(root / TAR, root / "train/shard-00001.tar")
    assert verify(Dataset(root)) == ["train/shard-00001.tar is not in the manifest"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format_version=2), "format 2.*Upgrade"),
        (lambda m: m.update(task="new"), "task 'new'.*Upgrade"),
        (lambda m: m.pop("splits"), "damaged at splits"),
        (lambda m: m["files"].pop(TAR), "no digest"),
        (lambda m: m["files"].update({"../x": m["files"][TAR]}), "outside the dataset"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(root, change, message):
    edit_manifest(root, change)
    with pytest.raises(DatasetError, match=message):
        Dataset(root)


def test_a_wrong_feature_width_is_refused(root):
    edit_manifest(root, lambda manifest: manifest.update(feature_dim=2))
    dataset = Dataset(root)
    with pytest.raises(DatasetError, match="recorded shape"):
        dataset.features(dataset.items("train").to_pylist()[0])


def test_a_folder_stands_for_the_one_dataset_below_it(tmp_path, root):
    shutil.copytree(root, tmp_path / ".set.building")
    assert Dataset(tmp_path).root == str(root)
    shutil.copytree(root, tmp_path / "other")
    with pytest.raises(DatasetError, match=r"several datasets.*other.*set"):
        Dataset(tmp_path)
    with pytest.raises(DatasetError, match="No dataset"):
        Dataset(tmp_path / "absent")
