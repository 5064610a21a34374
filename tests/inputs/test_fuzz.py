"""Whatever a file holds, it is read into something sound, or refused with a message."""

import gzip
import json
from contextlib import suppress

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpora import pack, write_flickr
from fuzzing import damage, spoil
from pipeline.vision.videos import write_video
from primprep.engine.ledger import Ledger
from primprep.language.synonyms import load_synonyms
from primprep.sources import read_corpus
from primprep.sources.boxes import box_rows, check_boxes
from primprep.sources.corpus import Media
from primprep.sources.features import FeatureFault, open_features
from primprep.splits.exported import read_composition_split
from primprep.splits.holdout import Holdout, choose_pairs
from primprep.splits.image_lists import read_image_lists
from primprep.vision.video import VideoFault, decode_frames, probe_video
from primschema import PrimError

IMAGES = [{"id": 1, "file_name": "a.jpg", "width": 9, "height": 9}]
COCO = {
    "captions_train2014.json": {
        "images": IMAGES,
        "annotations": [{"id": 2, "image_id": 1, "caption": "A cat."}],
    },
    "instances_train2014.json": {
        "images": IMAGES,
        "categories": [{"id": 3, "name": "cat"}],
        "annotations": [{"id": 4, "image_id": 1, "category_id": 3, "bbox": [1, 2, 3, 4]}],
    },
}
SYNONYMS = {"adjectives": {"big": ["large"]}, "nouns": {"cat": ["kitten"]}, "verbs": {}}


@pytest.fixture(scope="module")
def new_folder(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("fuzz")


def assert_sound_or_refused(source):
    ledger = Ledger()
    try:
        media = [check_boxes(record, ledger) for record in read_corpus(source, ledger).media]
    except PrimError as error:
        assert str(source) in str(error)
        return
    texts = [text for record in media for text in record.texts]
    ledger.close({"media": len(media), "text": len(texts), "box": sum(len(m.boxes) for m in media)})
    ledger.rejects()
    json.dumps([texts, [record.id for record in media]], ensure_ascii=False).encode()
    for record in media:
        rows = box_rows(record)
        assert np.isfinite(rows).all() and (rows[:, :2] < rows[:, 2:]).all() and (rows >= 0).all()


@given(st.data())
def test_coco(new_folder, data):
    root, spoilt = new_folder(), data.draw(st.sampled_from(list(COCO)))
    for name, document in (COCO | {spoilt: spoil(COCO[spoilt], data)}).items():
        (root / name).write_text(json.dumps(document))
    assert_sound_or_refused(root)


@pytest.mark.parametrize("name", ["train.txt", "Sentences/1.txt", "Annotations/1.xml"])
@given(st.data())
def test_flickr(new_folder, name, data):
    root = write_flickr(new_folder())
    (root / name).write_bytes(damage((root / name).read_bytes(), data))
    assert_sound_or_refused(root)


@pytest.mark.parametrize("name", ["annotations.zip", "a.jsonl.gz"])
@given(st.data())
def test_archives(new_folder, name, data):
    root = new_folder()
    if name.endswith(".zip"):
        pack(root / name, root, sorted(write_flickr(root).glob("*/1.*")))
        for folder in root.glob("*/"):
            folder.rename(folder.with_suffix(".unused"))
    else:
        (root / name).write_bytes(gzip.compress(b'{"id": 1, "caption": "A cat."}', mtime=0))
    (root / name).write_bytes(damage((root / name).read_bytes(), data))
    assert_sound_or_refused(root)


def assert_usable_pairs(pairs, synonyms=None):
    assert pairs
    json.dumps(Holdout(pairs, synonyms or load_synonyms(None)).lemmas, ensure_ascii=False).encode()


def assert_read_or_named(path, content, check):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    try:
        check(path)
    except PrimError as error:
        assert path.name in str(error)


PIECES = ["red", "bus", "noun", "modifier", "pair", "1", *' ,;\t"#_[\n\r\0\x1c\x85\ufeff']


@given(st.lists(st.sampled_from(PIECES), max_size=14), st.data())
def test_held_out_pairs(new_folder, pieces, data):
    sound = {"heldout_pairs": ["red bus", ["eat", "horse"], {"modifier": "big", "noun": "cat"}]}
    for content in ("".join(pieces).encode(), spoil(sound, data)):
        path = new_folder() / "pairs.txt"
        assert_read_or_named(path, content, lambda p: assert_usable_pairs(choose_pairs(str(p))))


@given(st.data())
def test_synonyms(new_folder, data):
    def check(path):
        assert_usable_pairs(["big cat"], load_synonyms(path))

    for content in (spoil(SYNONYMS, data), damage(json.dumps(SYNONYMS).encode(), data)):
        assert_read_or_named(new_folder() / "lists.json", content, check)


@given(st.data())
def test_published_lists(new_folder, data):
    lists = {f"{split}_images_split": [1, "2"] for split in ("train", "val", "test")}
    content = spoil({"heldout_pairs": ["red_bus"], **lists}, data)
    path = new_folder() / "dataset_splits_1.json"
    assert_read_or_named(path, content, lambda path: read_image_lists(path, ["red bus"]).digest)


@given(st.data())
def test_an_exported_split(new_folder, data):
    def check(path):
        exported = read_composition_split(path)
        if exported and exported.synonyms:
            assert_usable_pairs(exported.heldout_pairs, exported.synonyms)
            assert len(exported.split_of) == sum(len({*s.media}) for s in exported.splits.values())

    names = ("train", "val", "test")
    sound = {"split_format": 1, "task": "compositions", "corpus": "jsonl", "seed": 0}
    sound |= {"heldout_pairs": ["big cat"], "synonyms": SYNONYMS}
    sound["splits"] = {
        name: {"media": [name, 1 + n], "items": 1, "items_digest": "0"}
        for n, name in enumerate(names)
    }
    assert_read_or_named(new_folder() / "split.json", spoil(sound, data), check)


def assert_imported_or_refused(path):
    with suppress(PrimError, FeatureFault):
        if reference := open_features(path).find(Media("7", "train", path, None, None)):
            features, boxes, _ = reference.read()
            assert features.ndim == 2 and np.isfinite(features).all()
            assert boxes is None or boxes.shape == (len(features), 4)


ARRAYS = st.sampled_from([0, "a", [], [7], [-1], [[1.5]], [[[1, 2, 3, 4]]], [np.nan], [[[b"a"]]]])
STACKS = {"features": np.ones((1, 2, 3)), "bboxes": [[[1, 2, 3, 4]] * 2]}


@given(st.data())
def test_hdf5_layouts(new_folder, data):
    arrays = STACKS | {"ids": [7], "num_boxes": [2], "width": [9], "height": [9]}
    arrays[data.draw(st.sampled_from(list(arrays)))] = data.draw(ARRAYS)
    group, path = data.draw(st.sampled_from(["", "7/"])), new_folder() / "a.h5"
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[group + name] = values
    assert_imported_or_refused(path)


@given(st.data())
def test_gqa_objects(new_folder, data):
    root = new_folder()
    with h5py.File(root / "gqa_objects_0.h5", "w") as file:
        file.update(STACKS)
    info = {"7": {"file": 0, "idx": 0, "objectsNum": 2, "width": 9, "height": 9}}
    (root / "gqa_objects_info.json").write_text(json.dumps(spoil(info, data)))
    assert_imported_or_refused(root)


@pytest.fixture(scope="module", params=["mp4", "mkv"])
def video(request, new_folder):
    return write_video(new_folder() / f"sound.{request.param}", range(4))


def test_an_absurd_size_in_a_header_is_the_videos_fault(tmp_path):
    content = bytearray(write_video(tmp_path / "a.mp4", range(4)).read_bytes())
    content[content.index(b"stts") + 8] = 0x10
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(VideoFault):
        probe_video(tmp_path / "a.mp4")


@given(st.data())
def test_videos(video, data):
    path = video.with_stem("damaged")
    path.write_bytes(damage(video.read_bytes(), data))
    with suppress(VideoFault):
        facts = probe_video(path)
        assert 0 < facts.duration < float("inf")
        assert len(list(decode_frames(path, [0, facts.duration / 2]))) == 2
