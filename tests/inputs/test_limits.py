"""What is too large is refused from its header, and no annotation leads out of its folder."""

import gzip
import zipfile

import h5py
import numpy as np
import pytest

from corpora import write_coco, write_flickr, write_jsonl
from primprep.engine.ledger import Ledger
from primprep.sources import read_corpus
from primprep.sources.corpus import Media
from primprep.sources.features import FeatureFault, open_features
from primprep.sources.files import unpacking
from primprep.sources.files.media import CAPTIONED_IMAGES, locate
from primschema import PrimError

CAPTIONS = "annotations/captions_train2014.json"
SPACES = b" " * 2_000_000


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(unpacking, "ALWAYS_UNPACKED_BYTES", 1_000_000)


def write_zip(path, content, method=zipfile.ZIP_DEFLATED, name=CAPTIONS):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr(name, content)
    return path


def reasons(ledger):
    return ledger.rejects()["reason"].to_pylist()


def test_a_zip_or_gzip_bomb_is_refused(tmp_path, small_allowance):
    write_zip(tmp_path / "annotations.zip", SPACES)
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(SPACES))
    for source in (tmp_path, tmp_path / "a.jsonl.gz"):
        with pytest.raises(PrimError, match="over 300 times its size"):
            read_corpus(source, Ledger())


def test_a_member_is_not_read_past_the_size_that_it_states(tmp_path):
    archive = write_zip(tmp_path / "annotations.zip", SPACES)
    size = len(SPACES).to_bytes(4, "little")
    archive.write_bytes(archive.read_bytes().replace(size, (9).to_bytes(4, "little")))
    with pytest.raises(PrimError, match="damaged"):
        read_corpus(tmp_path, Ledger())


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_methods_that_unpack_without_bound_are_refused(tmp_path, method):
    write_zip(tmp_path / "annotations.zip", "{}", method)
    with pytest.raises(PrimError, match="another method"):
        read_corpus(tmp_path, Ledger())
    with pytest.raises(PrimError, match="another method"):
        open_features(write_zip(tmp_path / "a.npz", "", method, "7.npy"))


def test_a_file_past_the_limit_is_not_read(tmp_path):
    write_coco(tmp_path, {1: ("train", ["A cat."], [])})
    with (tmp_path / CAPTIONS).open("r+b") as sparse:
        sparse.truncate(unpacking.MAX_FILE_BYTES + 1)
    with pytest.raises(PrimError, match="the limit for one annotation file"):
        read_corpus(tmp_path, Ledger())


def test_feature_bombs_are_refused(tmp_path, small_allowance):
    zeros = np.zeros((1000, 1000), np.float32)
    np.savez_compressed(tmp_path / "a.npz", a=zeros)
    with pytest.raises(PrimError, match="over 300 times"):
        open_features(tmp_path / "a.npz")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", zeros.shape, zeros.dtype, chunks=(1, 1000))[0] = 1
    reference = open_features(tmp_path / "a.h5").find(Media("a", "train", tmp_path, None, None))
    with pytest.raises(FeatureFault, match="over 300 times"):
        reference.read()


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize("entities", [f'<!ENTITY e0 "ha">{LAUGHS}', '<!ENTITY e9 SYSTEM "{}">'])
def test_xml_entities_neither_swell_nor_read_a_file(tmp_path, entities):
    (tmp_path / "secret").write_text("50")
    declared = entities.replace("{}", (tmp_path / "secret").as_uri())
    xml = f"<!DOCTYPE a [{declared}]><a><size><width>&e9;</width></size></a>"
    (write_flickr(tmp_path) / "Annotations/1.xml").write_text(xml)
    ledger = Ledger()
    assert [media.id for media in read_corpus(tmp_path, ledger).media] == ["2", "3"]
    assert "not valid XML" in reasons(ledger)[0]


def test_huge_records_cost_no_more_than_their_size(tmp_path):
    """Each of these would take minutes or hours if its cost were quadratic."""
    (write_flickr(tmp_path / "flickr") / "Sentences/1.txt").write_text("[/EN#1 " * 2_000_000)
    ledger = Ledger()
    read_corpus(tmp_path / "flickr", ledger)
    assert "over the limit of 5,000" in reasons(ledger)[0]
    crowded = write_jsonl(tmp_path / "a.jsonl", [{"id": 1, "captions": ["A cat."] * 50_000}])
    assert len(read_corpus(crowded, Ledger()).media[0].texts) == 50_000


def test_a_flickr_id_is_never_a_path(tmp_path):
    (write_flickr(tmp_path) / "train.txt").write_text("1\n../train\n/etc/passwd\n")
    ledger = Ledger()
    assert len(read_corpus(tmp_path, ledger).media) == 3
    assert reasons(ledger) == ["train.txt lists it, but it is not an image id"] * 2


def test_the_folders_own_links_are_followed_but_cannot_be_climbed_out_of(tmp_path):
    images, disk = tmp_path / "images", tmp_path / "disk"
    for file in (disk / "train/a.jpg", disk / "secret.jpg", tmp_path / "images2/b.jpg"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    images.mkdir()
    (images / "train").symlink_to(disk / "train")
    outside = ["train/../../disk/secret.jpg", "..\\disk\\secret.jpg", "../images2/b.jpg"]
    outside += [str(disk / "secret.jpg"), "é/../../disk/secret.jpg"]
    absent = ["train/../secret.jpg", "a\0b", "\ud800", "x" * 5000]
    media = [Media("1", "train", images, name, None) for name in ["train/a.jpg", *outside, *absent]]

    ledger = Ledger()
    present = locate(media, CAPTIONED_IMAGES, ledger, skip_missing=True)
    assert [path for _, path in present] == [images / "train/a.jpg"]
    assert reasons(ledger) == [
        "its file is outside the folder; name one that holds it with --images"
    ] * len(outside)
