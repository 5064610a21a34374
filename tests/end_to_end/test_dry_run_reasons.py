"""A dry run stops for the reason that the build would give."""

import json
from pathlib import Path

import numpy as np
import pytest

SOUND = {"query": "someone opens a door", "duration": 10, "start": 1, "end": 4, "split": "train"}


@pytest.fixture
def reasons(primprep, scheduler):
    def reasons(records, features):
        lines = (record | {"video_id": f"v{n}"} for n, record in enumerate(records))
        Path("moments.jsonl").write_text("\n".join(map(json.dumps, lines)))
        np.savez("clips.npz", **{f"v{n}": features for n in range(len(records))})
        command = ["effects", "--task", "tvg", "--source", "moments.jsonl", "--scorer", "random"]
        command += ["--features", "clips.npz", "--scheduler", scheduler]
        printed = (primprep(*command, *flags, fails=True) for flags in (["--dry-run"], []))
        return [text.partition("error: ")[2] for text in printed]

    return reasons


@pytest.mark.parametrize(("count", "said"), [(2, "2 bad, such as"), (9, "9 of 9 text records")])
def test_bad_records_are_not_blamed_on_the_features(reasons, count, said):
    dry, real = reasons([SOUND | {"start": "soon"}] * count, np.ones((4, 8)))
    assert dry == real and said in dry and "--features" not in dry


def test_records_with_another_key_are_counted(reasons):
    dry, real = reasons([{"query": "someone sits", "window": [1, 4]}] * 7, np.ones((4, 8)))
    assert dry == real and "7 of 7 records are bad" in dry and "--columns" in dry


def test_bad_features_are_named_with_their_fault(reasons):
    dry, real = reasons([SOUND] * 9, np.full((4, 8), np.nan))
    assert dry.rpartition("are bad: ")[2].strip() in real


def test_moments_in_milliseconds_are_named_as_the_cause(reasons):
    dry, real = reasons([SOUND | {"start": 1000, "end": 4000}] * 9, np.ones((4, 8)))
    assert dry == real and "look like milliseconds" in dry
