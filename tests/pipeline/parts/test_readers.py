import csv

import numpy as np
import pytest

from pipeline.parts.results import captions, items
from primschema import UserCodeError


def read_table(source):
    with source.open(newline="") as file:
        yield from csv.DictReader(file)


def test_a_reader_gives_what_json_lines_would_and_bad_records_are_listed(
    build, write_lines, folder
):
    records = captions(note=lambda number: f"n{number}")
    records[7]["caption"] = ""
    with (folder / "own.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)

    expected = items(build(source=write_lines(records), keep_columns=["note"]))
    dataset = build(source="own.csv", reader=read_table, keep_columns=["note"])
    assert items(dataset) == expected
    assert dataset.manifest.counts["text"].dropped == 1
    assert dataset.manifest.settings["reader"].endswith(":read_table")


def test_a_reader_may_give_paths_and_arrays(build, sample):
    def read(source):
        for number, video in enumerate(sorted(source.rglob("*.mp4"))):
            moment = np.array([0, 1.5])
            yield {"video": video, "video_id": number, "query": "A box turns.", "moment": moment}

    found = items(build("tvg", source=sample, reader=read))
    assert len(found) == len(list(sample.rglob("*.mp4"))) > 0
    assert {(item["start"], item["end"]) for item in found} == {(0, 1.5)}


def test_a_readers_error_is_not_taken_for_a_bad_record(build, folder):
    def read(source):
        yield from captions(3)
        raise ValueError("the table ends early")

    with pytest.raises(UserCodeError, match=r"(?s)ends early.*record 4 of .*2\.jpg"):
        build(source=folder, reader=read)
    with pytest.raises(UserCodeError, match="gave no records"):
        build(source=folder, reader=lambda source: [])
