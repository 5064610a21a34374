import base64
import hashlib
import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzzing import damage
from primprep.sources.corpus import Media
from primprep.sources.features import FeatureFault, open_features
from primschema import PrimError

RANDOM = np.random.default_rng(0)
ROWS = {"7": 3, "12": 2}
FEATURES = {key: RANDOM.normal(size=(n, 5)).astype("f4") for key, n in ROWS.items()}
BOXES = {key: np.sort(RANDOM.uniform(2, 400, (n, 4))).astype("f4") for key, n in ROWS.items()}
WIDTH, HEIGHT = 640, 480


def find(store, key):
    return store.find(Media(key, "train", Path(), None, None))


def stack(arrays):
    return np.stack([np.pad(a, ((0, 4 - len(a)), (0, 0))) for a in arrays.values()])


def entry(key):
    return {"x": FEATURES[key], "bbox": BOXES[key], "image_w": WIDTH, "image_h": HEIGHT}


def stacks(ids):
    sizes = {"widths": [WIDTH] * 2, "heights": [HEIGHT] * 2}
    return {"ids": ids, "features": stack(FEATURES), "boxes": stack(BOXES)} | sizes


def h5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


def npz(path, arrays, save=np.savez):
    save(path, **arrays)
    return path


def tsv(path, line, header="", end="\n"):
    def encoded(array):
        return base64.b64encode(array.tobytes()).decode()

    lines = [line.format(k, n, encoded(BOXES[k]), encoded(FEATURES[k])) for k, n in ROWS.items()]
    path.write_bytes((header + end.join(lines)).replace(" ", "\t").encode())
    return path


def npy_folder(root):
    for key, features in FEATURES.items():
        (root / f"part{key}").mkdir()
        np.save(root / f"part{key}/{key}.npy", np.asfortranarray(features.astype(">f8"))[None])
    return root


def npz_folder(root):
    for key in ROWS:
        npz(root / f"{key}.npz", entry(key) | {"info": {"is": "a pickle"}}, np.savez_compressed)
    return root


def gqa_objects(root):
    h5(root / "gqa_objects_3.h5", {"features": stack(FEATURES), "bboxes": stack(BOXES)})
    info = {
        key: {"file": 3, "idx": row, "objectsNum": count, "width": WIDTH, "height": HEIGHT}
        for row, (key, count) in enumerate(ROWS.items())
    }
    (root / "gqa_objects_info.json").write_text(json.dumps(info | {"8": info["7"] | {"file": 4}}))
    return root


def suffixed(mark="_", **others):
    names = {"x": "img_features", "bbox": "boxes"}
    return {
        f"{key}{mark}{names.get(name, name)}": value
        for key in ROWS
        for name, value in (entry(key) | others).items()
    }


def several_files(root):
    for key in ROWS:
        h5(root / f"part{key}.hdf5", {key: FEATURES[key]})
    return root


BARE = {
    "hdf5 datasets": lambda root: h5(root / "a.h5", FEATURES),
    "hdf5 groups": lambda root: h5(
        root / "a.h5", {f"v_{k}/c3d_features": FEATURES[k] for k in ROWS}
    ),
    "hdf5 files": several_files,
    "npz": lambda root: npz(root / "a.npz", FEATURES),
    "npy folder": npy_folder,
}
WITH_BOXES = {
    "hdf5 groups with boxes": lambda root: h5(
        root / "a.h5", {f"{k}/{name}": value for k in ROWS for name, value in entry(k).items()}
    ),
    "hdf5 suffixes": lambda root: h5(root / "a.h5", suffixed(scores=[0.5], box_labels=[3])),
    "npz suffixes": lambda root: npz(root / "a.npz", suffixed(".")),
    "hdf5 stacks": lambda root: h5(root / "a.h5", stacks(list(ROWS)) | {"num_boxes": [3, 2]}),
    "npz stacks": lambda root: npz(root / "a.npz", stacks([7, 12])),
    "compressed stacks": lambda root: npz(root / "a.npz", stacks(list(ROWS)), np.savez_compressed),
    "npz folder": npz_folder,
    "gqa": gqa_objects,
    "tsv": lambda root: tsv(root / "a.tsv", "{} 640 480 {} {} {}"),
    "tsv from windows": lambda root: tsv(
        root / "a.tsv.0", "{} 640 480 {} b'{}' b'{}'", "\ufeff", "\r\n\r\n"
    ),
    "tsv with a header": lambda root: tsv(
        root / "a.tsv", "{} {} 480 640 {} {}", "img_id num_boxes img_h img_w boxes features\n"
    ),
    "tsv from pandas": lambda root: tsv(
        root / "a.tsv",
        "0 {3} {2} {1} 640 480 {0}",
        " features boxes num_boxes image_w image_h image_id\n",
    ),
    "lxmert": lambda root: tsv(root / "a.tsv", "{} 480 640 AA== AA== AA== AA== {} {} {}"),
}
LAYOUTS = BARE | WITH_BOXES


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_arrays(tmp_path, layout):
    store = open_features(LAYOUTS[layout](tmp_path))
    for key in ROWS:
        features, boxes, size = pickle.loads(pickle.dumps(find(store, key))).read()
        np.testing.assert_array_equal(features, FEATURES[key].astype("f2"), strict=True)
        if layout in BARE:
            assert (boxes, size) == (None, None)
        else:
            np.testing.assert_array_equal(boxes, BOXES[key], strict=True)
            assert size == (WIDTH, HEIGHT)
    assert find(store, "8") is None


@pytest.mark.parametrize("layout", LAYOUTS)
def test_identity_follows_the_content_and_not_the_place(tmp_path, monkeypatch, layout):
    (first := tmp_path / "first/features").mkdir(parents=True)
    path = LAYOUTS[layout](first).relative_to(first)
    store = open_features(first / path)
    before = find(store, "7").identity, store.origin
    assert find(store, "12").identity != before[0]

    moved = first.parent.rename(tmp_path / "moved") / "features"
    store = open_features(moved / path)
    assert (find(store, "7").identity, store.origin) == before

    monkeypatch.setitem(FEATURES, "7", FEATURES["7"] + 1)
    first.mkdir(parents=True)
    store = open_features(LAYOUTS[layout](first))
    assert find(store, "7").identity != before[0]
    assert store.origin["sha256"] != before[1]["sha256"]


@pytest.mark.parametrize(("layout", "kind"), [("npz", "npz"), ("tsv from windows", "tsv")])
def test_the_origin_is_the_files_own_digest(tmp_path, layout, kind):
    path = LAYOUTS[layout](tmp_path)
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    assert open_features(path).origin == {"format": kind, "name": path.name, "sha256": sha256}


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda r: h5(r / "a.h5", {"features": stack(FEATURES)}), 'no "ids"'),
        (lambda r: h5(r / "a.h5", {"7/rgb": [[1]], "7/flow": [[1]]}), "any of flow, rgb"),
        (lambda r: h5(r / "a.h5", stacks([7, 12]) | {"feats": [1]}), "features and feats"),
        (lambda r: h5(r / "a.h5", suffixed(feats=[[1]])), "feats and img_features"),
        (lambda r: npz(r / "a.npz", stacks([7, 12, 13])), "for 3 ids"),
        (lambda r: npz(r / "a.npz", stacks(np.array([7, 12], "f4"))), "cannot hold ids"),
        (lambda r: npz(r / "a.npz", stacks(np.array([7, 12], object))), "never unpickled"),
        (lambda r: npz(r / "a.npz", FEATURES).parent, "the file itself"),
        (lambda r: npz(r / "a.npz", {}), "holds no features"),
        (lambda r: h5(npy_folder(r) / "a.h5", FEATURES).parent, "mixes formats"),
        (lambda r: npy_folder(r) / "part7/7.npy", "no ids"),
        (lambda r: tsv(r / "a.tsv", "{} {} {} {}"), "line 1 has 4 columns"),
        (lambda r: tsv(r / "a.h5", "{}"), "is not HDF5"),
        (lambda r: tsv(r / "a.pkl", "{}"), "never opened"),
        (lambda r: r / "a.h5", "does not exist"),
    ],
)
def test_a_doubtful_layout_is_refused(tmp_path, write, message):
    with pytest.raises(PrimError, match=message):
        open_features(write(tmp_path))


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["a_b_feats", "a_feats", "a_b_scores"], ["a", "a_b"]),
        (["fine_features", "dog", "cat"], ["cat", "dog", "fine_features"]),
        (["a_x", "b_x"], ["a_x", "b_x"]),
    ],
)
def test_a_suffix_is_told_from_the_end_of_an_id(tmp_path, names, keys):
    store = open_features(h5(tmp_path / "a.h5", dict.fromkeys(names, FEATURES["7"])))
    assert store.example_keys == keys


@pytest.mark.parametrize("kept", [-1, -16, -30, 40, 8])
@pytest.mark.parametrize("next_part", [True, False])
def test_a_cut_line_gives_way_to_its_whole_repeat(tmp_path, capsys, kept, next_part):
    """Some cuts leave valid base64 of narrower rows."""
    whole, other = tsv(tmp_path / "a.tsv.0", "{} 640 480 {} {} {}").read_bytes().split(b"\n")
    parts = [other + b"\n" + whole[:kept], whole]
    for number, part in enumerate(parts if next_part else [b"\n".join(parts)]):
        (tmp_path / f"a.tsv.{number}").write_bytes(part)
    features = find(open_features(tmp_path), "7").read().features
    np.testing.assert_array_equal(features, FEATURES["7"].astype("f2"))
    assert "cut short" in (warning := capsys.readouterr().err)
    assert "images: 7." in warning


def test_two_whole_lines_that_differ_are_still_refused(tmp_path, monkeypatch):
    tsv(tmp_path / "a.tsv.0", "{} 640 480 {} {} {}")
    monkeypatch.setitem(FEATURES, "7", FEATURES["7"][:, 1:].copy())
    tsv(tmp_path / "a.tsv.1", "{} 640 480 {} {} {}")
    with pytest.raises(PrimError, match="several different entries for 7"):
        find(open_features(tmp_path), "7")


@pytest.mark.parametrize("layout", ["npz", "npz stacks", "npy folder", "tsv"])
@given(data=st.data())
def test_damage_is_a_fault_or_a_message_and_never_a_crash(tmp_path_factory, layout, data):
    root = tmp_path_factory.mktemp("fuzz")
    path = LAYOUTS[layout](root)
    file = path if path.is_file() else path / "part7/7.npy"
    file.write_bytes(damage(file.read_bytes(), data))
    try:
        store = open_features(path)
        imported = [ref.read() for key in ROWS if (ref := find(store, key))]
    except PrimError as error:
        assert str(root) in str(error)
    except FeatureFault as fault:
        assert str(root) not in str(fault)
    else:
        assert all(one.features.ndim == 2 and np.isfinite(one.features).all() for one in imported)
