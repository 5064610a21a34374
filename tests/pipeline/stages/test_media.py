import pytest
from PIL import Image

from primprep.engine.cluster import Cluster
from primprep.engine.ledger import Ledger
from primprep.engine.runner import Engine
from primprep.sources.boxes import MAX_BOXES, box_rows, check_boxes
from primprep.sources.corpus import Box, Boxes, Media, Text
from primprep.sources.files.media import CAPTIONED_IMAGES as IMAGES
from primprep.sources.files.media import digest_files, locate
from primprep.stages.images import check_images
from primschema import PrimError


def media(folder, file="a.jpg", size=(60, 40), boxes=((6, 4, 30, 20),)):
    numbered = Boxes(Box(str(number), corners) for number, corners in enumerate(boxes))
    return Media(str(file), "train", folder, file, size, [Text("t", "A cat.")], numbered)


def actions(ledger):
    return {row["record_id"]: row["action"] for row in ledger.rejects().to_pylist()}


@pytest.fixture
def check(scheduler, tmp_path):
    def check(record, stored_size, orientation=1, stretched=False):
        exif = Image.Exif()
        exif[0x0112] = orientation
        if stored_size:
            Image.new("RGB", stored_size).save(tmp_path / record.file, exif=exif)
        ledger = Ledger()
        with Cluster(scheduler=scheduler) as cluster:
            engine = Engine(cluster, tmp_path)
            sound, images = check_images([record], IMAGES, engine, ledger, False, stretched)
        return sound, images, actions(ledger)

    return check


def test_boxes_follow_a_resized_image(check, tmp_path):
    (fitted,), _, rejects = check(media(tmp_path), (30, 20))
    assert box_rows(fitted, whole_image=True).tolist() == [[0, 0, 30, 20], [3, 2, 15, 10]]
    assert rejects == {"a.jpg": "repaired"}


def test_boxes_follow_a_stretched_image_only_from_a_known_size(check, tmp_path):
    (fitted,), _, _ = check(media(tmp_path), (20, 20), stretched=True)
    assert box_rows(fitted).tolist() == [[2, 2, 10, 10]]
    sound, _, rejects = check(media(tmp_path, size=None), (20, 20), stretched=True)
    assert (sound, rejects["a.jpg"]) == ([], "dropped")


@pytest.mark.parametrize(
    ("annotated", "size", "applied"),
    [((40, 60), (40, 60), 6), (None, (40, 60), 6), ((60, 40), (60, 40), 1)],
)
def test_the_annotated_size_decides_whether_exif_applies(check, tmp_path, annotated, size, applied):
    (fitted,), images, rejects = check(media(tmp_path, size=annotated), (60, 40), orientation=6)
    assert (fitted.size, images["a.jpg"].orientation) == (size, applied)
    assert rejects == {"a.jpg": "repaired"}


@pytest.mark.parametrize("stored_size", [None, (40, 60)])
def test_a_corrupt_or_other_image_goes_with_all_its_records(check, tmp_path, stored_size):
    (tmp_path / "a.jpg").write_text("<html>Not found</html>")
    sound, _, rejects = check(media(tmp_path), stored_size)
    assert sound == []
    assert rejects == dict.fromkeys(["a.jpg", "a.jpg/t", "a.jpg/0"], "dropped")


def test_missing_images_stop_the_build_unless_skipped(tmp_path):
    (tmp_path / "a.jpg").touch()
    records = [media(tmp_path, name) for name in ("a.jpg", "b.jpg", "c.jpg")]
    with pytest.raises(PrimError, match=r"2 of 3 images.*b\.jpg, c\.jpg.*skip_missing=True"):
        locate(records, IMAGES, Ledger(), skip_missing=False)
    assert locate(records, IMAGES, Ledger(), skip_missing=True) == [
        (records[0], tmp_path / "a.jpg")
    ]
    with pytest.raises(PrimError, match="2 of 2 images"):
        locate(records[1:], IMAGES, Ledger(), skip_missing=True)


def test_an_annotation_cannot_reach_outside_the_image_folder(tmp_path):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "images").mkdir()
    records = [media(tmp_path / "images", name) for name in ("../a.jpg", str(tmp_path / "a.jpg"))]
    ledger = Ledger()
    assert locate(records, IMAGES, ledger, skip_missing=False) == []
    assert actions(ledger)["../a.jpg"] == "dropped"


def test_a_file_that_changes_after_its_digest_is_not_used(tmp_path):
    (tmp_path / "a.jpg").write_text("one")
    (file,) = digest_files([tmp_path / "a.jpg"])
    (tmp_path / "a.jpg").write_text("two")
    with pytest.raises(PrimError, match="changed during the build"):
        file.read()


@pytest.mark.parametrize(
    ("corners", "kept", "action"),
    [
        ((5, 5, 6, 5.5), [5, 5, 6, 5.5], None),
        ((5, 5, 60.01, 9), [5, 5, 60, 9], None),
        ((-3, 5, 70, 9), [0, 5, 60, 9], "repaired"),
        ((5, 5, 9, 5), None, "dropped"),
        ((9, 5, 5, 9), None, "dropped"),
        ((61, 5, 70, 9), None, "dropped"),
        ((0.1, 0.2, 0.5, 1), None, "dropped"),
    ],
)
def test_boxes_are_clipped_or_dropped(tmp_path, corners, kept, action):
    ledger = Ledger()
    rows = box_rows(check_boxes(media(tmp_path, boxes=[corners]), ledger))
    assert rows.tolist() == ([kept] if kept else [])
    assert actions(ledger).get("a.jpg/0") == action


def test_boxes_past_the_limit_are_recorded(tmp_path):
    ledger = Ledger()
    crowded = check_boxes(media(tmp_path, boxes=[(1, 1, 5, 5)] * (MAX_BOXES + 1)), ledger)
    assert len(crowded.boxes) == MAX_BOXES
    assert actions(ledger) == {f"a.jpg/{MAX_BOXES}": "dropped"}
