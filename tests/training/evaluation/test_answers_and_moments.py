"""Figures for moments and answers, against those worked out by hand."""

import pyarrow as pa
import pytest
import torch

from primschema import Dataset, PrimError
from primtrain import MomentMap
from primtrain.cli.tables import print_metrics
from primtrain.data.critical_words import CriticalWords
from primtrain.data.glove import Glove
from primtrain.models.moment_maps import top_moments
from primtrain.tasks import open_benchmark
from training.toy import write_dataset
from training.toy_effects import scene, video


def clips(name, *moments, duration=10.0):
    return [video(f"{name}{n}", [[1]], duration, ("a", *m)) for n, m in enumerate(moments)]


def plain(figures):
    return {name: value for name, value in figures.items() if not name.endswith(("_low", "_high"))}


def test_recalls_and_mean_iou_by_split_and_pooled(tmp_path):
    root = write_dataset(
        tmp_path,
        clips("train", (0, 4), (0, 5), (18, 20), duration=20.0),
        test=clips("test", (0, 2), (0, 10), (5, 10)),
        novel_word=clips("word", (0, 2)),
        task="tvg",
    )
    ranked = {
        # Top IoUs of 1, exactly 0.5, and 0. The last is found at rank 5, and better at rank 6.
        "test": [[[0, 2]], [[0, 5], [0, 8]], [[0, 1]] * 4 + [[5, 8], [5, 10]]],
        "novel_word": [[[1, 2.5], [7, 8]]],
    }
    predictions = {name: pa.table({"moments": moments}) for name, moments in ranked.items()}
    metrics = open_benchmark(Dataset(root)).metrics(predictions)
    own = {k: v for k, v in plain(metrics["test"]).items() if "baseline" not in k}
    assert own == pytest.approx(
        {"items": 3, "videos": 3, "mIoU": 50}
        | {"R1@0.3": 200 / 3, "R1@0.5": 200 / 3, "R1@0.7": 100 / 3}
        | {"R5@0.3": 100, "R5@0.5": 100, "R5@0.7": 200 / 3}
    )
    pooled = metrics["test_pooled"]
    assert [pooled[k] for k in ("items", "R1@0.3", "R1@0.5", "mIoU")] == [4, 75, 50, 47.5]
    # The fixed moment is at the start of a video, as most of train's are, and scales with it.
    assert (pooled["baseline_R1@0.5"], "baseline_R5@0.5" in pooled) == (50, False)


def test_nms_passes_over_near_copies_and_invalid_cells_in_all_maps():
    def cells(logits, spans, valid):
        return MomentMap(*(torch.tensor([field]) for field in (logits, spans, valid)))

    maps = [
        cells([9.0, 3, 2, 1], [[0, 9], [0, 4], [0, 3], [0, 2]], [False, True, True, True]),
        cells([4.0, 0], [[6, 8], [0, 4]], [True, True]),
    ]
    (ranked,) = top_moments(maps, 5, nms_threshold=0.5)
    assert ranked[:3, :2].tolist() == [[6, 8], [0, 4], [0, 2]]
    assert ranked[:3, 2].logit().tolist() == pytest.approx([4, 3, 1])
    assert ranked[3:].isnan().all()


def test_families_the_baseline_and_the_harmonic_mean(tmp_path):
    def split(name, *answers, family=None):
        return [
            scene(f"{name}{n}", [[1]], ("what", [answer], [1]), family=family)
            for n, answer in enumerate(answers)
        ]

    closure = split("a", "no", "no", "no", family="a") + split("b", "yes", family="b")
    train, test = split("train", "yes", "no", "no"), split("test", "yes", "yes")
    root = write_dataset(tmp_path, train, test=test, closure=closure, task="vqa")
    said = {"test": ["yes", "yes"], "closure": ["no", "yes", "yes", "no"]}
    metrics = open_benchmark(Dataset(root)).metrics(
        {name: pa.table({"answer": answers}) for name, answers in said.items()}
    )
    assert plain(metrics["closure"]) == pytest.approx(
        {"items": 4, "images": 4, "accuracy": 1 / 4, "accuracy/a": 1 / 3, "accuracy/b": 0}
        | {"baseline_accuracy": 3 / 4, "baseline_accuracy/a": 1, "baseline_accuracy/b": 0}
        | {"lenient_accuracy": 1 / 4, "baseline_lenient_accuracy": 3 / 4}
        | {"harmonic_mean": 2 * 0.25 / 1.25}
    )


def test_any_family_has_a_harmless_row_of_its_own(tmp_path, capsys):
    families = ["\x1b[2J:smile:", "a@b", "count", "count_low", "size_high"]
    test = [
        scene(
            f"{n}-{copy}",
            [[1]],
            ("what", ["no" if family == "count" else "yes"], [1]),
            family=family,
        )
        for n, family in enumerate(families)
        for copy in range(2)
    ]
    train = [scene("train", [[1]], ("what", ["yes"], [1]))]
    benchmark = open_benchmark(Dataset(write_dataset(tmp_path, train, test=test, task="vqa")))
    print_metrics(benchmark.metrics({"test": pa.table({"answer": ["yes"] * 10})}))
    rows = [line.split(None, 1) for line in capsys.readouterr().out.splitlines()]
    right, wrong = "1.0000 [1.000, 1.000]", "0.0000 [0.000, 0.000]"
    assert {row[0]: row[1].strip() for row in rows if row[0].startswith("accuracy/")} == {
        "accuracy/\\x1b[2J:smile:": right,
        "accuracy/a@b": right,
        "accuracy/count": wrong,
        "accuracy/count_low_": right,
        "accuracy/size_high": right,
    }


def test_a_glove_file_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "glove.txt").write_text("ball 1 2 3\nzebra 4 5")
    with pytest.raises(PrimError, match="middle of a vector"):
        Glove.read(tmp_path / "glove.txt", {"ball", "rolls"})


def texts(*sentences):
    tags = {"the": "DT", "runs": "VBZ", "sat": "VBD", "red": "JJ"}
    rows = [sentence.split() for sentence in sentences]
    xpos = [[tags.get(word, "NN") for word in row] for row in rows]
    return pa.table({"item_id": list(map(str, range(len(rows)))), "words": rows, "xpos": xpos})


def test_a_share_of_critical_words_become_others_of_their_class_as_often_as_those_occur():
    train, test = texts(*["dog sat"] * 300, *["fox"] * 100), texts(*["the red cat runs"] * 2000)
    words = CriticalWords(train, test)
    assert words.replace(test, 0, seed=0) == test
    every = words.replace(test, 1, seed=0)["words"].to_pylist()
    assert {tuple(text) for text in every} == {("the", "red", n, "sat") for n in ("dog", "fox")}
    assert sum("dog" in text for text in every) / 2000 == pytest.approx(0.75, abs=0.03)
    some = words.replace(test, 0.25, seed=0)["words"].to_pylist()
    kept = sum(("cat" in text) + ("runs" in text) for text in some)
    assert kept / 4000 == pytest.approx(0.75, abs=0.02)
