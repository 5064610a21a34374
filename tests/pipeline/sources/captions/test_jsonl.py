import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpora import write_jsonl
from primprep.engine.ledger import Ledger
from primprep.sources import read_corpus
from primprep.sources.corpus import Box
from primschema import PrimError

BUS = {"id": 7, "image": "bus.jpg", "width": 9, "height": 8, "boxes": [[1, 2, 3, 4]]}


def read(path, records):
    ledger = Ledger()
    return read_corpus(write_jsonl(path, records), ledger), ledger


def test_a_caption_a_line_equals_an_image_a_line_in_any_order(tmp_path):
    texts = ["A red bus.", "A bus\u2028stops.", "A red bus."]
    whole, _ = read(tmp_path / "a.jsonl", [BUS | {"captions": texts}])
    apart, _ = read(tmp_path / "b.jsonl", [BUS | {"caption": text} for text in sorted(texts)])
    assert whole == apart
    (image,) = whole.media
    assert (image.id, image.size, image.boxes) == ("7", (9, 8), [Box("1", (1, 2, 3, 4))])
    assert sorted(text.text for text in image.texts) == sorted(texts)


def test_splits_come_from_lines_or_file_names(tmp_path):
    write_jsonl(tmp_path / "train.jsonl", [{"id": 1, "caption": "a"}])
    write_jsonl(tmp_path / "more.jsonl", [{"id": 2, "caption": "b", "split": "Validation"}])
    corpus = read_corpus(tmp_path, Ledger())
    assert [image.split for image in corpus.media] == ["train", "val"]
    assert corpus.roles == {"train": "train", "val": "test"}


def test_a_line_with_no_split_is_not_guessed_into_training(tmp_path):
    records = [{"id": 1, "caption": "a", "split": "test"}, {"id": 2, "caption": "b"}]
    with pytest.raises(PrimError, match='line 2 has no "split"'):
        read(tmp_path / "a.jsonl", records)


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ([1], "not a JSON object"),
        ({"id": 8}, 'no "captions"'),
        ({"caption": "b"}, 'needs an "id"'),
        ({"id": 8, "caption": "b", "split": "extra"}, "not train, val or test"),
        ({"id": 8, "caption": "b", "image": "bus.jpg"}, "has the id 7"),
        ({"id": 8, "caption": "b", "width": "1.200", "height": "800"}, "between the thousands"),
        ({"id": 7, "caption": "b", "image": "car.jpg"}, "another file"),
    ],
)
def test_a_bad_line_is_recorded_by_number(tmp_path, record, reason):
    corpus, ledger = read(tmp_path / "a.jsonl", [BUS | {"caption": "a"}, record])
    assert [len(image.texts) for image in corpus.media] == [1]
    (reject,) = (row for row in ledger.rejects().to_pylist() if row["kind"] == "media")
    assert reject["record_id"] == "a.jsonl line 2"
    assert reason in reject["reason"]


def test_a_misspelt_key_is_warned_of(tmp_path, capsys):
    read(tmp_path / "a.jsonl", [{"id": 1, "caption": "a", "bboxes": []}])
    assert "not read: bboxes" in capsys.readouterr().err


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["id", "text"]), inner),
    max_leaves=6,
)
RECORDS = st.fixed_dictionaries(
    {"id": st.integers(0, 2) | VALUES, "captions": VALUES, "split": st.just("train")},
    optional=dict.fromkeys(["image", "boxes", "width", "height"], VALUES),
)


@given(st.lists(RECORDS, min_size=1, max_size=5))
def test_any_record_is_kept_or_recorded(tmp_path_factory, records):
    corpus, ledger = read(tmp_path_factory.mktemp("fuzz") / "a.jsonl", records)
    texts = sum(len(image.texts) for image in corpus.media)
    boxes = sum(len(image.boxes) for image in corpus.media)
    tallies = ledger.close({"media": len(corpus.media), "text": texts, "box": boxes})
    assert sum(tally.dropped for tally in tallies.values()) == len(ledger.rejects())


def test_files_that_only_mention_their_split_are_not_all_trained_on(tmp_path):
    write_jsonl(tmp_path / "my_train.jsonl", [{"id": 1, "caption": "a"}])
    write_jsonl(tmp_path / "my-test2020.jsonl", [{"id": 2, "caption": "b"}])
    assert [image.split for image in read_corpus(tmp_path, Ledger()).media] == ["train", "test"]


@pytest.mark.parametrize(
    ("content", "fault"), [("\n", "is empty"), ('[{"id": 2}]', "no column titled")]
)
def test_a_split_cannot_vanish_as_one_bad_line(tmp_path, content, fault):
    write_jsonl(tmp_path / "train.jsonl", [{"id": 1, "caption": "a"}])
    (tmp_path / "test.jsonl").write_text(content)
    with pytest.raises(PrimError, match=rf"test\.jsonl .*{fault}"):
        read_corpus(tmp_path, Ledger())
