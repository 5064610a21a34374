"""Moment-DETR's lines, records of whole videos, and times in frames."""

import json
from collections import Counter
from pathlib import Path

import pytest

from primprep.engine.ledger import Ledger
from primprep.sources.corpus import Media, Moment, Text
from primprep.sources.moments import fit_moments
from primschema import PrimError


def line(qid, *windows, **others):
    record = {"qid": qid, "vid": f"film{qid}_60.0_210.0", "query": "a kite falls.", "duration": 150}
    return json.dumps(record | ({"relevant_windows": windows} if windows else {}) | others) + "\n"


def video(*times, **others):
    return {"sentences": ["she peels a pear."] * len(times), "timestamps": times, **others}


def moments(reading):
    return sorted([list(moment) for moment in text.moments] for text in reading.texts)


def sizes(reading):
    return Counter(reading.corpus.roles[text.split] for text in reading.texts)


@pytest.mark.parametrize(
    "files",
    [
        {"a.jsonl": line(1, [40, 52], [4, 9.5]) + line(2, [0, 2])},
        {"a.csv": 'QID;Vid;Query;Relevant Windows\n1;a;b;"[[40, 52], [4, 9.5]]"\n2;c;d;[(0, 2)]\n'},
        {"a.json": {"a": video([[40, 52], [4, 9.5]], [0, 2])}},
    ],
)
def test_a_query_keeps_all_its_moments_in_their_order(tmp_path, read, write, files):
    assert moments(read(write(tmp_path, files), "tvg")) == [[[0, 2]], [[40, 52], [4, 9.5]]]


@pytest.mark.parametrize(
    ("windows", "reason"),
    [
        ([], "not a start and an end"),
        ([[0, 2], [4]], "not a start and an end"),
        ([[0, 2, 0.9]], "not a start and an end"),
        ([[0, 2]] * 101, "over the limit of 100"),
    ],
)
def test_unusable_windows_are_recorded(tmp_path, read, write, windows, reason):
    write(tmp_path, {"a.jsonl": line(1, [0, 2]) + line(2, relevant_windows=windows)})
    assert reason in read(tmp_path, "tvg").rejects["a.jsonl line 2"]


def test_start_and_end_win_over_a_list_with_a_warning(tmp_path, read, write, capsys):
    write(tmp_path, {"a.jsonl": line(1, [0, 2], [4, 6], start=0, end=2)})
    assert moments(read(tmp_path, "tvg")) == [[[0, 2]]]
    assert "and a list of moments" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "fitted", "action"),
    [
        ([(0, 2), (8, 12)], [(0, 2), (8, 10)], "repaired"),
        ([(12, 14), (5, 4), (0, 2)], [(0, 2)], "repaired"),
        ([(12, 14), (5, 5)], [], "dropped"),
    ],
)
def test_a_query_lasts_while_one_moment_is_in_the_video(given, fitted, action):
    first, *others = (Moment(*each) for each in given)
    query, ledger = Text("q", "sits.", first, "train", other_moments=tuple(others)), Ledger()
    media = fit_moments(Media("v", "train", Path(), None, None, [query], duration=10), ledger)
    assert [moment for text in media.texts for moment in text.moments] == fitted
    assert ledger.rejects()["action"].to_pylist() == [action]


def test_qvhighlights_leaves_out_subtitles_and_unlabelled_tests(tmp_path, read, write, capsys):
    files = {
        "highlight_train_release.jsonl": line(1, [0, 2]),
        "highlight_val_release.jsonl": line(2, [0, 2]) + line(3, [0, 2]),
        "highlight_test_release.jsonl": line(4),
        "subs_train.jsonl": line(5, [0, 2]),
    }
    reading = read(write(tmp_path, files), "tvg")
    assert (reading.corpus.name, sizes(reading)) == ("qvhighlights", {"train": 1, "test": 2})
    warned = " ".join(capsys.readouterr().err.split())
    assert warned.endswith("highlight_test_release.jsonl, subs_train.jsonl")
    assert warned.lower().count("warning") == 1
    write(tmp_path, {"highlight_test_with_gt.jsonl": line(4, [0, 2])})
    assert sizes(read(tmp_path, "tvg")) == {"train": 1, "val": 2, "test": 1}


def test_another_split_without_windows_is_named(tmp_path, read, write):
    write(tmp_path, {"my_train.jsonl": line(1, [0, 2]), "my_test.jsonl": line(2)})
    with pytest.raises(PrimError, match=r"my_test\.jsonl has no column .* relevant_windows"):
        read(tmp_path, "tvg")


@pytest.mark.parametrize(
    ("stems", "video_id", "name"),
    [
        (["train", "val", "test"], "v_abcdefgh-_{}", "activitynet-captions"),
        (["Train", "dev", "Test"], "kitchen{}", "jsonl"),
        (["x_train", "x_val", "x_test_iid", "x_test_ood"], "AB0C{}", "charades-cd"),
        (["x_train", "x_val", "x_test_iid", "x_test_ood"], "v_abcdefgh-_{}", "activitynet-cd"),
        (["train", "val", "test"], "s1{}-d21.avi", "tacos"),
    ],
)
def test_files_of_video_records_are_splits(tmp_path, read, write, stems, video_id, name):
    files = {
        f"{stem}.json": {video_id.format(number): video(*[[1, 2]] * number, duration=9)}
        for number, stem in enumerate(stems, start=1)
    }
    reading = read(write(tmp_path, files), "tvg")
    tests = {"test": 3} if len(stems) == 3 else {"test_iid": 3, "test_ood": 4}
    assert (reading.corpus.name, sizes(reading)) == (name, {"train": 1, "val": 2} | tests)


def test_a_split_that_a_published_layout_lacks_is_named(tmp_path, read, write, capsys):
    records = {"A": video([1, 2], duration=9)}
    write(tmp_path, {"val_1.json": records, "test.json": records, "train_ids.json": ["A"]})
    assert sizes(read(tmp_path, "tvg")) == {"test": 1}
    assert "are not read: test.json." in capsys.readouterr().err


@pytest.mark.parametrize("file", ["test.json", "novel_word.json"])
@pytest.mark.parametrize(
    ("keys", "columns"),
    [
        ({"video_duration": 24.5, "decode_fps": 16}, []),
        ({"Duration_Second": "24.5", "fps": 30, "num_frames": 700}, []),
        ({"runtime": 24.5}, ["duration=runtime"]),
    ],
)
def test_a_duration_has_many_names(tmp_path, read, write, file, keys, columns):
    reading = read(write(tmp_path, {file: {"A": video([3, 25], **keys)}}), "tvg", columns=columns)
    assert (reading.corpus.media[0].duration, moments(reading)) == (24.5, [[[3, 25]]])


@pytest.mark.parametrize("keys", [{"num_frames": 500}, {"duration": 20}])
def test_frames_become_seconds_even_where_one_video_could_be_either(tmp_path, read, write, keys):
    times = {"a": [50, 450], "b": [[100, 200], [300, 400]], "early": [5, 15]}
    records = {name: video(each, fps=25, **keys) for name, each in times.items()}
    reading = read(write(tmp_path, {"train.json": records}), "tvg")
    assert moments(reading) == [[[0.2, 0.6]], [[2, 18]], [[4, 8], [12, 16]]]
    assert {media.duration for media in reading.corpus.media} == {20}


def test_frames_with_no_fps_are_not_taken_for_seconds(tmp_path, read, write):
    rates = {"a": 25, "b": "n/a"}
    records = {name: video([50, 450], fps=fps, num_frames=500) for name, fps in rates.items()}
    reading = read(write(tmp_path, {"train.json": records}), "tvg")
    assert (moments(reading), "no positive fps" in reading.rejects["b"]) == ([[[2, 18]]], True)


def test_an_fps_alone_does_not_make_times_frames(tmp_path, read, write):
    write(tmp_path, {"train.json": {"a": video([5, 15], fps=25)}})
    assert moments(read(tmp_path, "tvg")) == [[[5, 15]]]


def test_rows_are_in_seconds_unless_they_cannot_be(tmp_path, read, write):
    header = "vid,query,start,end,fps,num_frames\n"
    for times in ("2,18", "50,450"):
        write(tmp_path, {"a.csv": f"{header}a,b,{times},25,500"})
        assert moments(read(tmp_path, "tvg")) == [[[2, 18]]]


def test_frames_that_could_be_seconds_are_warned_of(tmp_path, read, write, capsys):
    records = {"a": video([5, 15], fps=25, num_frames=500)}
    reading = read(write(tmp_path, {"train.json": records}), "tvg")
    assert moments(reading) == [[[0.2, 0.6]]]
    assert "could be seconds" in " ".join(capsys.readouterr().err.split())
