import pickle

import pytest

from corpora import pack
from primprep.engine.cluster import Cluster
from primprep.engine.ledger import Ledger
from primprep.sources import read_corpus
from primprep.sources.corpus import Box, ReadOptions, Text
from primprep.sources.files import AnnotationFiles
from primschema import PrimError

SENTENCES = (
    "[/EN#1/people A tall man] rides [/EN#2/vehicles/other a bus] past [/EN#0/notvisual it] .\r\n"
    "\r\n"
    "Nothing is marked here .\r\n"
)
ANNOTATION = """<annotation><size><width>50</width><height>40</height></size>
<object><name>1</name><name>2</name>
  <bndbox><xmin>1</xmin><ymin>3</ymin><xmax>50</xmax><ymax>9</ymax></bndbox></object>
<object><name>3</name><nobndbox>0</nobndbox><scene>1</scene></object>
</annotation>"""


@pytest.fixture
def flickr(tmp_path):
    for folder in ("Sentences", "Annotations"):
        (tmp_path / folder).mkdir()
    for image_id, split in enumerate(("train", "val", "test"), start=1):
        (tmp_path / f"{split}.txt").write_text(f"\ufeff{image_id}\r\n\r\n")
        (tmp_path / f"Sentences/{image_id}.txt").write_text(SENTENCES)
        (tmp_path / f"Annotations/{image_id}.xml").write_text(ANNOTATION)
    return tmp_path


def test_markup_goes_and_a_box_counts_once_from_zero(flickr):
    media = read_corpus(flickr, Ledger()).media
    assert [image.split for image in media] == ["train", "val", "test"]
    assert media[0].texts == [
        Text("1", "A tall man rides a bus past it ."),
        Text("2", "Nothing is marked here ."),
    ]
    assert (media[0].size, media[0].boxes) == ((50, 40), [Box("1", (0, 2, 50, 9))])


def test_the_zip_reads_the_same(flickr):
    expected = read_corpus(flickr, Ledger())
    pack(flickr / "annotations.zip", flickr, flickr.glob("*/*"))
    assert read_corpus(flickr, Ledger()) == expected


def test_bad_images_are_recorded_without_the_sources_path(flickr):
    (flickr / "Annotations/2.xml").write_text("<annotation>")
    (flickr / "test.txt").write_text("3\n1\n4\n../5\n")
    ledger = Ledger()
    assert [image.id for image in read_corpus(flickr, ledger).media] == ["1", "3"]
    rejects = [row for row in ledger.rejects().to_pylist() if row["kind"] == "media"]
    assert [row["record_id"] for row in rejects] == ["../5", "1", "2", "4"]
    assert str(flickr) not in str(rejects)


def test_workers_read_and_record_the_same_as_one_process(flickr, monkeypatch):
    monkeypatch.setattr("primprep.sources.captions.flickr._FEW_IMAGES", 0)
    (flickr / "Annotations/2.xml").write_text("<annotation>")
    (flickr / "test.txt").write_text("3\n1.jpg\n4\n5\n6\n7\n8\n")
    alone, shared = Ledger(), Ledger()
    with Cluster(workers=2) as cluster:
        corpus = read_corpus(flickr, shared, ReadOptions(cluster=cluster))
        assert "client" in vars(cluster)
    assert corpus == read_corpus(flickr, alone)
    assert shared.rejects() == alone.rejects()
    kept = {"media": 2, "text": 4, "box": 2}
    assert shared.close(kept) == alone.close(kept)
    with pytest.raises(PrimError, match="7 of 9 media records are bad"):
        shared.enforce_budget(0)


def test_workers_read_the_zip_with_the_listing_that_they_are_sent(flickr):
    pack(flickr / "annotations.zip", flickr, flickr.glob("*/*"))
    with AnnotationFiles(flickr) as files:
        expected = files.read("Annotations/1.xml")
        with pickle.loads(pickle.dumps(files)) as sent:
            assert sent.read("Annotations/1.xml") == expected == ANNOTATION.encode()


@pytest.mark.parametrize("bad", ["left", "nan", "inf"])
def test_a_bad_box_is_dropped_alone(flickr, bad):
    box = f"<bndbox><xmin>{bad}</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox>"
    (flickr / "Annotations/1.xml").write_text(ANNOTATION.replace("<object>", f"<object>{box}", 1))
    ledger = Ledger()
    assert read_corpus(flickr, ledger).media[0].boxes == [Box("2", (0, 2, 50, 9))]
    assert ledger.rejects()["record_id"].to_pylist() == ["1/1"]


def test_an_empty_size_does_not_hide_a_later_one(flickr):
    (flickr / "Annotations/1.xml").write_text(ANNOTATION.replace("<size>", "<size/><size>"))
    assert read_corpus(flickr, Ledger()).media[0].size == (50, 40)


def test_a_missing_split_list_is_named(flickr):
    (flickr / "val.txt").unlink()
    with pytest.raises(PrimError, match=r"val\.txt"):
        read_corpus(flickr, Ledger())


def test_markup_goes_after_any_space(flickr):
    (flickr / "Sentences/1.txt").write_text("[/EN#1/people\u00a0A man] sits .")
    assert read_corpus(flickr, Ledger()).media[0].texts == [Text("1", "A man sits .")]
