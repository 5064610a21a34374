import io
import json
import pickle
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from primschema import Dataset, DatasetError
from primschema.hashing import checksum, digest, draw, item_id
from primschema.storage import as_url
from primschema.verification import verify
from schemas.small_datasets import TAR, sample, write


@pytest.fixture
def root(tmp_path):
    training = [sample("img.1", 2), sample("img.2", 5), sample("ü/3", 0)]
    return write(tmp_path / "set", train=training, test=[sample("4", 1)])


def edit_manifest(root, change):
    manifest = json.loads((root / "manifest.json").read_text())
    change(manifest)
    (root / "manifest.json").write_text(json.dumps(manifest))


def test_a_tar_has_the_bytes_that_the_libraries_write(root):
    again = io.BytesIO()
    with (
        tarfile.open(root / TAR) as ours,
        tarfile.open(fileobj=again, mode="w", format=tarfile.USTAR_FORMAT) as theirs,
    ):
        for member in ours:
            data = io.BytesIO()
            if member.name.endswith(".npy"):
                np.save(data, np.load(io.BytesIO(ours.extractfile(member).read())))
            else:
                document = json.load(ours.extractfile(member))
                data.write(json.dumps(document, separators=(",", ":")).encode())
            info = tarfile.TarInfo(member.name)
            info.size = data.tell()
            theirs.addfile(info, io.BytesIO(data.getvalue()))
    assert again.getvalue() == (root / TAR).read_bytes()


def test_arrays_come_back_by_offset_even_after_pickling(root):
    dataset = pickle.loads(pickle.dumps(Dataset(root)))
    items = dataset.items("train").to_pylist()
    assert [item["media_id"] for item in items[::2]] == ["img.1", "img.2", "ü/3"]
    for item, rows in zip(items[::2], (2, 5, 0), strict=True):
        np.testing.assert_array_equal(dataset.features(item), sample("", rows).features)
        np.testing.assert_array_equal(dataset.boxes(item), sample("", rows).boxes)
    assert verify(dataset) == []


def test_a_batch_comes_in_order_and_reads_each_sample_once(root, monkeypatch):
    dataset = Dataset(root)
    train, test = (dataset.items(split).to_pylist() for split in ("train", "test"))
    items = [train[2], test[0], train[0], train[3], train[4]]
    read_spans, asked = dataset.storage.read_spans, []
    monkeypatch.setattr(dataset.storage, "read_spans", lambda s: asked.extend(s) or read_spans(s))
    features = dataset.features_of(items)
    assert len(asked) == 4
    features[0][:] = 0
    for array, rows in zip(features[1:], (1, 2, 5, 0), strict=True):
        np.testing.assert_array_equal(array, sample("", rows).features)
    boxes = dataset.boxes_of([items[0] | {"boxes_offset": None}, *items])
    assert [len(array) for array in boxes] == [0, 5, 1, 2, 5, 0]
    assert dataset.features_of([]) == dataset.boxes_of([]) == []


@pytest.mark.parametrize(
    "change", [{"shard": "../other.tar"}, {"features_size": 10**15}, {"features_offset": -512}]
)
def test_an_item_cannot_point_outside_its_shard(root, change):
    dataset = Dataset(root)
    with pytest.raises(DatasetError, match=r"not a file of|do not lie within"):
        dataset.features(dataset.items("train").to_pylist()[0] | change)


def test_an_offset_is_that_of_a_plain_npy_file(root):
    item = Dataset(root).items("train").to_pylist()[2]
    data = (root / item["shard"]).read_bytes()[item["features_offset"] :][: item["features_size"]]
    assert np.load(io.BytesIO(data)).dtype == np.float16
    assert checksum(data) == item["features_xxh3"]


def test_the_digests_of_format_1_never_change():
    assert item_id("42", "7", (2, 5), (6, 9)) == "ec3b2d5802139a7b043b721f96d81d61"
    assert item_id('é"\x7f', "\\") == digest(['é"\x7f', "\\"])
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


def test_a_shard_cut_at_any_member_serves_only_whole_samples(root):
    dataset, whole = Dataset(root), (root / TAR).read_bytes()
    items = dataset.items("train").to_pylist()
    expected = dataset.features_of(items)
    with tarfile.open(root / TAR) as tar:
        cuts = [place for member in tar for place in (member.offset, member.offset_data + 1)]
        cuts.append(tar.offset)  # Only the closing blocks are lost.
    for cut in cuts:
        (root / TAR).write_bytes(whole[:cut])
        assert verify(dataset) == [f"{TAR} has {cut:,} bytes, not {len(whole):,}"]
        for item, features in zip(items, expected, strict=True):
            if item["features_offset"] + item["features_size"] <= cut:
                np.testing.assert_array_equal(dataset.features(item), features)
            else:
                with pytest.raises(DatasetError, match=f"{TAR} is cut short"):
                    dataset.features_of([item])


def test_any_altered_block_of_a_shard_is_named(root):
    dataset, whole = Dataset(root), (root / TAR).read_bytes()
    for place in range(3, len(whole), 512):
        (root / TAR).write_bytes(whole[:place] + b"\xff" + whole[place + 1 :])
        assert verify(dataset) == [f"{TAR} is altered: its SHA-256 differs from the manifest's"]


def test_an_index_that_was_sealed_with_another_tar_is_found(root, tmp_path):
    other = write(tmp_path / "b", train=[sample("img.1", 2, 3), sample("img.2", 5), sample("x", 0)])
    shutil.copy(other / TAR, root / TAR)
    record = Dataset(other).manifest.files[TAR].model_dump()
    edit_manifest(root, lambda manifest: manifest["files"].update({TAR: record}))
    (problem,) = verify(Dataset(root))
    assert TAR in problem and "altered at the features of sample 00000-000000" in problem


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
        (lambda m: m.pop("splits"), "damaged at splits"),
        (lambda m: m["files"].pop(TAR), "no digest"),
        (lambda m: m["splits"].update({"..": m["splits"]["test"]}), "outside the dataset"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(root, change, message):
    edit_manifest(root, change)
    with pytest.raises(DatasetError, match=message):
        Dataset(root)


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x", "a\\..\\..\\x", "%2e%2e/x", "C:/x"])
def test_no_name_leads_outside_the_dataset(root, name):
    edit_manifest(root, lambda manifest: manifest["files"].update({name: manifest["files"][TAR]}))
    with pytest.raises(DatasetError, match="outside the dataset"):
        Dataset(root)


def test_a_newer_format_is_refused_whatever_it_holds(root):
    (root / "manifest.json").write_text('{"format_version": 2, "parts": []}')
    with pytest.raises(DatasetError, match=r"in format 2, .* reads format 1\. Upgrade"):
        Dataset(root)


def test_urls_are_told_from_paths(root):
    assert as_url(Path("s3://bucket/set")) == as_url("s3://bucket/set") == "s3://bucket/set"
    assert as_url("shards/a::b") is as_url("C:/shards") is None
    assert Dataset(f"file://{root}/").root == str(root)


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
