import errno
import zipfile
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest

from primprep.engine.ledger import Ledger
from primprep.sources import read_corpus
from primprep.sources.corpus import Media
from primprep.sources.features import FeatureFault, arrays, open_features
from primschema import PrimError

SOUND = np.ones((2, 3), "f4")


def media(media_id, file=None):
    return Media(media_id, "train", Path(), file, None)


def store_of(root, *keys):
    np.savez(root / "a.npz", **dict.fromkeys(keys, SOUND))
    return open_features(root / "a.npz")


@pytest.mark.parametrize(
    ("key", "media_id", "file"),
    [
        ("COCO_val2014_000000000042", "42", None),
        ("000000000042.jpg", "42", None),
        ("42", "a", "val2014/COCO_val2014_000000000042.jpg"),
        ("v_abc", "abc", None),
        ("abc", "v_abc", None),
        ("v_abcdefghi", "v_v_abcdefghi", None),
        ("caf\u00e9 v1.2", "9", "clips\\caf\u00e9 v1.2.MP4"),
    ],
)
def test_the_usual_spellings_match(tmp_path, key, media_id, file):
    assert store_of(tmp_path, key, "420", "caf\u00e9 v1").find(media(media_id, file)).key == key


def test_an_exact_id_wins_over_another_spelling(tmp_path):
    store = store_of(tmp_path, "7", "007")
    assert [store.find(media(key)).key for key in store.example_keys] == ["007", "7"]


@pytest.mark.parametrize(
    ("keys", "wanted"), [(["07", "007"], media("7")), (["1", "0002"], media("1", "a/2.jpg"))]
)
def test_two_entries_for_one_image_are_refused(tmp_path, keys, wanted):
    with pytest.raises(PrimError, match="several different entries"):
        store_of(tmp_path, *keys).find(wanted)


def test_one_entry_for_two_images_is_refused(tmp_path):
    store = store_of(tmp_path, "1")
    assert store.find(media("a", "train/1.jpg")) == store.find(media("a", "train/1.jpg"))
    with pytest.raises(PrimError, match="features of a or of b"):
        store.find(media("b", "val/1.jpg"))


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({"x": SOUND * np.nan}, "NaN or infinity"),
        ({"x": SOUND * -7e4}, "past float16"),
        ({"x": SOUND * 1e-9}, "rounds them all to 0"),
        ({"x": SOUND[:0]}, "empty"),
        ({"x": SOUND[0]}, r"not \[rows, width\]"),
        ({"x": np.ones((2, 3, 4))}, r"not \[rows, width\]"),
        ({"x": SOUND.astype(complex)}, "not numbers"),
        ({"x": SOUND, "bbox": [[1, 2, 3, 4]]}, "2 rows need"),
        ({"x": SOUND, "bbox": [[50, 50, 9, 9]] * 2}, "x1, y1, x2, y2"),
        ({"x": SOUND, "bbox": [[0, 0, 0.5, 1]] * 2}, "fractions"),
        ({"x": SOUND, "num_bbox": 3}, "row count is 3"),
        ({"x": SOUND, "image_w": 0, "image_h": 9}, "width and height"),
    ],
)
def test_unusable_arrays_are_a_fault_of_their_image_alone(tmp_path, members, reason):
    np.savez(tmp_path / "bad.npz", **members)
    np.savez(tmp_path / "good.npz", x=SOUND)
    store = open_features(tmp_path)
    with pytest.raises(FeatureFault, match=reason):
        store.find(media("bad")).read()
    assert store.find(media("good")).read().features.shape == SOUND.shape


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(tmp_path):
    trap = np.array([Trap(tmp_path / "sprung")])
    np.save(tmp_path / "a.npy", trap)
    np.savez(tmp_path / "b.npz", x=trap)
    store = open_features(tmp_path)
    for key in "ab":
        with pytest.raises(FeatureFault, match="never unpickled"):
            store.find(media(key)).read()
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("key", ["external", "soft", "raw", "virtual", "unwritten"])
def test_hdf5_gives_only_what_the_file_itself_holds(tmp_path, key):
    other = str(tmp_path / "other.h5")
    with h5py.File(other, "w") as file:
        file["x"] = SOUND
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["external"] = h5py.ExternalLink(other, "x")
        file["soft"] = h5py.SoftLink("/external")
        file.create_dataset("raw", data=SOUND, external=str(tmp_path / "raw"))
        file.create_dataset("unwritten", SOUND.shape, "f4")
        layout = h5py.VirtualLayout(SOUND.shape, "f4")
        layout[:] = h5py.VirtualSource(other, "x", SOUND.shape)
        file.create_virtual_dataset("virtual", layout)
    with pytest.raises(FeatureFault, match=r"not followed|never written"):
        open_features(tmp_path / "a.h5").find(media(key)).read()


def test_an_array_past_the_limit_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "MAX_ARRAY_BYTES", SOUND.nbytes - 1)
    with pytest.raises(FeatureFault, match="over the limit"):
        store_of(tmp_path, "a").find(media("a")).read()


def test_a_container_is_opened_once_and_again_when_it_changes(tmp_path, monkeypatch):
    store = store_of(tmp_path, "a", "b")
    opened, real = [], zipfile.ZipFile
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZipFile", lambda path: opened.append(path) or real(path))
        for key in "abab":
            store.find(media(key)).read()
    assert len(opened) == 1

    np.savez(tmp_path / "a.npz", a=SOUND * 2)
    with pytest.raises(PrimError, match="changed during the build"):
        store.find(media("a")).read()
    assert open_features(tmp_path / "a.npz").find(media("a")).read().features[0, 0] == 2


def test_a_failing_disk_is_no_fault_of_the_features(tmp_path, monkeypatch):
    def fail(path):
        raise OSError(errno.EIO, "Input/output error")

    store = store_of(tmp_path, "a")
    monkeypatch.setattr(zipfile, "ZipFile", fail)
    with pytest.raises(PrimError, match=r"a\.npz cannot be read"):
        store.find(media("a")).read()


def test_real_features_cover_the_documented_queries(shared):
    store = open_features(shared / "data/charades-clip-features.npz")
    videos = read_corpus(shared / "data/charades-cg", Ledger(), kind="tvg").media
    found = [video for video in videos if store.find(video)]
    counts = Counter(text.split for video in found for text in video.texts)
    assert sorted(counts.values()) == [173, 686, 847, 1960]
    assert store.find(found[0]).read().features.shape[1] == 512
