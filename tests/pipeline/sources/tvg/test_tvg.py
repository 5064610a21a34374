from collections import Counter
from pathlib import Path

import pytest

from corpora import write_jsonl
from primprep.engine.ledger import Ledger
from primprep.sources import recognise
from primprep.sources.corpus import Media, Moment, Text
from primprep.sources.moments import doubt_of_units, fit_moments
from primschema import PrimError

YOUTUBE = "v_abcdefgh-_1"
LENGTHS = 'id,script,length\nAAAAA,"Sits,\nthen stands.",24.5\n'


def video(*times, duration=30):
    return {"duration": duration, "sentences": ["a door opens."] * len(times), "timestamps": times}


@pytest.mark.parametrize(
    ("files", "layout", "name"),
    [
        ({"novel_word.json": {"AAAAA": video([1, 2])}}, "charades", "charades-cg"),
        ({"novel_word.json": {YOUTUBE: video([1, 2])}}, "activitynet-cg", "activitynet-cg"),
        ({"novel_word.json": {YOUTUBE: video([1, 2])}, "GENERATED": ""}, "charades", "sample"),
        ({"val_1.json": {YOUTUBE: video([1, 2])}}, "activitynet", "activitynet-captions"),
        ({"val_1.JSON": {YOUTUBE: video([1, 2])}}, "activitynet", "activitynet-captions"),
        ({"charades_sta_test.txt": "AAAAA 1 2##sits."}, "charades-sta", "charades-sta"),
    ],
)
def test_a_corpus_is_known_by_its_files_whatever_its_folder(
    tmp_path, read, write, files, layout, name
):
    root = write(tmp_path / "charades", files)
    assert recognise(tmp_path, "tvg") == (layout, root)
    corpus = read(tmp_path, "tvg").corpus
    (media,) = corpus.media
    assert (corpus.name, media.folder, media.file) == (name, root / "videos", None)
    assert media.texts[0].label == Moment(1, 2)


def test_a_second_corpus_in_the_folder_is_warned_of(tmp_path, read, write, capsys):
    write(tmp_path, {"novel_word.json": {"A": video([1, 2])}, "charades_sta_test.txt": "A 1 2##a"})
    assert read(tmp_path, "tvg").corpus.name == "charades-cg"
    assert "not charades-sta" in capsys.readouterr().err


def test_one_video_serves_several_splits_with_the_same_query(tmp_path, read, write):
    files = {
        "novel_composition.json": {"AAAAA": video([1, 2], [1, 2], [3, 4])},
        "novel_word.json": {"AAAAA": video([1, 2])},
    }
    corpus = read(write(tmp_path, files), "tvg").corpus
    (media,) = corpus.media
    assert Counter(text.split for text in media.texts) == {"novel_composition": 3, "novel_word": 1}
    write(tmp_path, {"novel_composition.json": {"AAAAA": video([3, 4], [1.0, "2"], [1, 2])}})
    assert read(tmp_path, "tvg").corpus == corpus


def test_activitynet_tests_on_val_2_and_records_a_second_duration(tmp_path, read, write):
    files = {"val_1.json": {"v": video([1, 2])}, "val_2.json": {"v": video([3, 4], duration=31)}}
    corpus, tallies, _ = read(write(tmp_path, files), "tvg")
    assert corpus.roles == {"val_1": "val", "val_2": "test"}
    assert (corpus.media[0].duration, tallies["media"].repaired) == (30, 1)


@pytest.mark.parametrize(
    ("entry", "dropped", "reason"),
    [
        (video([1, "n/a"], [1, float("inf")], [1], None), 4, "not a start and an end"),
        (video([1, 2], [3, 4]) | {"sentences": ["only one."]}, 2, "1 sentences, but 2 timestamps"),
        (video([1, 2], duration=0), 1, "not a positive number"),
        ([], 1, "needs the lists"),
    ],
)
def test_unusable_queries_are_recorded(tmp_path, read, write, entry, dropped, reason):
    reading = read(write(tmp_path, {"novel_word.json": {"A": video([1, 2]), "B": entry}}), "tvg")
    assert [media.id for media in reading.corpus.media] == ["A"]
    assert [reason in recorded for recorded in reading.rejects.values()] == [True] * dropped


@pytest.mark.parametrize("lengths", [LENGTHS, "\ufeffVideos\r\n\r\nLength;ID\r\n24,5;AAAAA\r\n"])
def test_charades_sta_takes_durations_from_the_csv(tmp_path, read, write, lengths):
    queries = "\ufeffAAAAA 1.5 3##a ## sign.\r\n\r\nAAAAA 4##no end.\r\nBBBBB 0 2##sits.\r\n"
    write(tmp_path, {"charades_sta_test.txt": queries, "Charades_v1_test.csv": lengths})
    corpus, _, rejects = read(tmp_path, "tvg")
    assert [(media.id, media.duration) for media in corpus.media] == [
        ("AAAAA", 24.5),
        ("BBBBB", None),
    ]
    assert corpus.media[0].texts[0][1:4] == ("a ## sign.", Moment(1.5, 3), "test")
    assert list(rejects) == ["charades_sta_test.txt line 3"]


@pytest.mark.parametrize("row", ["B,x,24,5", "B,x,n/a", "AAAAA,x,9"])
def test_a_doubtful_length_is_named(tmp_path, read, write, row):
    write(tmp_path, {"charades_sta_test.txt": "B 0 2##a", "Charades_v1_test.csv": LENGTHS + row})
    with pytest.raises(PrimError, match=r"Charades_v1_test\.csv.*line 4"):
        read(tmp_path, "tvg")


def test_lines_give_a_moment_either_way_and_must_agree_on_their_video(tmp_path, read):
    lines = [
        {"video_id": 1, "id": "a", "query": "sits.", "start": 0, "end": 2},
        {
            "vid": "1",
            "id": "b",
            "sentence": "runs.",
            "timestamp": [3, 4],
            "video": "1.mp4",
            "duration": 9,
        },
        {"video_id": 1, "query": "eats.", "start": 0, "end": 2, "duration": 10},
    ]
    corpus, _, rejects = read(write_jsonl(tmp_path / "a.jsonl", lines), "tvg")
    texts = [Text("a", "sits.", Moment(0, 2), "train"), Text("b", "runs.", Moment(3, 4), "train")]
    assert corpus.media == [Media("1", "train", tmp_path, "1.mp4", None, texts, duration=9)]
    assert list(rejects) == ["a.jsonl line 3"]


@pytest.mark.parametrize(
    ("given", "fitted", "record"),
    [
        ((0, 10), (0, 10), None),
        ((4, 10.01), (4, 10), "clipped"),
        ((-1, 3), (0, 3), "clipped"),
        ((3, 3), None, "empty"),
        ((14, 12), None, "reversed"),
        ((10, 12), None, "outside"),
    ],
)
def test_a_moment_is_fitted_to_its_video(given, fitted, record):
    ledger, query = Ledger(), Text("q", "sits.", Moment(*given), "train")
    media = fit_moments(Media("v", "train", Path(), None, None, [query], duration=10), ledger)
    assert media.texts == ([query._replace(label=fitted)] if fitted else [])
    rejects = [
        (r["record_id"], r["action"], record in r["reason"]) for r in ledger.rejects().to_pylist()
    ]
    assert rejects == ([("v/q", "repaired" if fitted else "dropped", True)] if record else [])


@pytest.mark.parametrize(
    ("folder", "queries", "actions"),
    [
        ("charades-cg", [695, 3096, 3442, 8281], {"repaired": 2228}),
        ("charades-sta", [3720, 12404], {"repaired": 2364, "dropped": 4}),
    ],
)
def test_real_queries_match_the_published_counts(shared, read, folder, queries, actions):
    ledger = Ledger()
    videos = [
        fit_moments(media, ledger) for media in read(shared / "data" / folder, "tvg").corpus.media
    ]
    assert sorted(Counter(t.split for media in videos for t in media.texts).values()) == queries
    assert Counter(ledger.rejects()["action"].to_pylist()) == actions


@pytest.mark.parametrize(
    ("ends", "duration", "doubt"),
    [
        ([0.8, 12, 33], 30, None),
        ([0.5, 1, 0.9], 1.2, None),
        ([0.2, 0.5, 1], 30, "fractions"),
        ([4, 12, 30], 30_000, "its duration may be in milliseconds"),
        ([20, 300, 720], 30, "milliseconds or frames"),
    ],
)
def test_moments_that_are_not_in_seconds_are_noticed(ends, duration, doubt):
    queries = [Text(str(end), "Runs.", Moment(0, end)) for end in ends]
    found = doubt_of_units([Media("v", "train", Path(), None, None, queries, duration=duration)])
    assert doubt in found if doubt else found is None
