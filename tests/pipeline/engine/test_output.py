from pathlib import Path

import pytest

from primprep.engine.output import replacing_dataset
from primschema import Dataset, Manifest, PrimError
from primschema._shared.files import atomic_path
from primschema.manifest import FileRecord


def fill(folder, name, **files):
    manifest = Manifest(
        task="compositions", name=name, corpus="", feature_dim=0, splits={}, files=files
    )
    (folder / "manifest.json").write_text(manifest.to_json())


@pytest.fixture
def out(tmp_path):
    with replacing_dataset(tmp_path / "out") as folder:
        fill(folder, "old")
    return tmp_path / "out"


def test_the_old_dataset_stands_until_the_new_one_is_whole(out):
    with replacing_dataset(out) as folder:
        fill(folder, "new")
        assert Dataset(out.parent).manifest.name == "old"
    assert Dataset(out).manifest.name == "new"
    assert [path.name for path in out.parent.iterdir() if path.is_dir()] == ["out"]


@pytest.mark.parametrize("killed_in_mid_swap", [False, True, "and made again"])
def test_a_failed_build_leaves_the_old_dataset(out, killed_in_mid_swap):
    if killed_in_mid_swap:
        out.rename(out.with_name(".out.retired"))
        out.with_name(".out.building").mkdir()
    if killed_in_mid_swap == "and made again":
        out.mkdir()
    with pytest.raises(ZeroDivisionError), replacing_dataset(out) as folder:
        fill(folder, 1 / 0)
    assert Dataset(out).manifest.name == "old"


def test_two_builds_cannot_share_a_folder(out):
    with replacing_dataset(out) as folder:
        fill(folder, "first")
        with pytest.raises(PrimError, match="Another build"), replacing_dataset(out):
            pass
    assert Dataset(out).manifest.name == "first"


def test_other_files_are_never_replaced(out):
    with pytest.raises(PrimError, match=r"notes\.txt"), replacing_dataset(out) as folder:
        fill(folder, "new")
        (out / "notes.txt").write_text("written during the build")
    with pytest.raises(PrimError, match=r"notes\.txt"), replacing_dataset(out):
        pytest.fail("the build began")
    assert (out / "notes.txt").exists()


def test_a_url_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (
        pytest.raises(PrimError, match="`out=` s3://bucket/set is a URL"),
        replacing_dataset(Path("s3://bucket/set")),
    ):
        pytest.fail("the build began")
    with pytest.raises(PrimError, match="is a URL"), atomic_path(Path("gs://bucket/pairs.parquet")):
        pytest.fail("the file was begun")
    assert not any(tmp_path.iterdir())


def test_a_dataset_that_lacks_a_file_is_never_swapped_in(out, monkeypatch):
    monkeypatch.setattr("primschema._shared.files._LOOKING_PAUSES_SECONDS", [0])
    with pytest.raises(PrimError, match="shard is not here"), replacing_dataset(out) as folder:
        fill(folder, "new", shard=FileRecord(size=1, sha256=""))
    assert Dataset(out).manifest.name == "old"


def test_a_worker_of_an_earlier_build_cannot_write_into_this_one(out):
    with pytest.raises(KeyboardInterrupt), replacing_dataset(out) as earlier:
        raise KeyboardInterrupt
    with replacing_dataset(out) as folder:
        fill(folder, "new")
        earlier.mkdir(parents=True, exist_ok=True)
        fill(earlier, "late")
    assert Dataset(out).manifest.name == "new"
    assert [path.name for path in out.parent.iterdir() if path.is_dir()] == ["out"]
