"""Queries with several true moments: metrics and targets, against values worked out by hand."""

import pyarrow as pa
import pytest
import torch

from primschema import Dataset
from primtrain import MomentMap, map_loss
from primtrain.data.batcher import Request
from primtrain.data.effect_batches import QueryBatcher
from primtrain.data.vocabulary import Vocabulary
from primtrain.models.moment_maps import soft_targets
from primtrain.tasks import open_benchmark
from training.toy import write_dataset
from training.toy_effects import video

AP = ("mAP@0.5", "mAP@0.75", "mAP@0.5:0.95")


def videos(name, *queries):
    """A video of 100 s and 10 clips for each query, which is a list of its true moments."""
    return [
        video(f"{name}{n}", [[1]] * 10, 100.0, ("a", *first, *others))
        for n, (first, *others) in enumerate(queries)
    ]


def benchmark_of(folder, *test, train=([(0, 10)],)):
    root = write_dataset(folder, videos("train", *train), test=videos("test", *test), task="tvg")
    return open_benchmark(Dataset(root))


def scores(benchmark, *ranked):
    found = benchmark.score(benchmark.groups["test"], pa.table({"moments": list(ranked)}))
    return {name: values.tolist() for name, values in found.items()}


def test_a_prediction_is_compared_with_the_true_moment_that_it_overlaps_best(tmp_path):
    benchmark = benchmark_of(
        tmp_path, [(0, 10), (50, 60)], [(0, 10)], [(0, 10), (20, 30), (40, 50)]
    )
    found = scores(benchmark, [[50, 56]], [[50, 60], [0, 10]], [[0, 50], [40, 50]])
    assert found["mIoU"] == pytest.approx([60, 0, 20])
    assert (found["R1@0.5"], found["R1@0.7"]) == ([100, 0, 0], [0, 0, 0])
    assert found["R5@0.7"] == [0, 100, 100]


@pytest.mark.parametrize(
    ("truth", "ranked", "expected"),
    [
        ([(0, 10), (50, 60)], [[50, 60], [0, 10]], [100] * 3),
        # A true moment is found only once. The third prediction has a precision of 2/3.
        ([(0, 10), (50, 60)], [[0, 10], [0, 10], [50, 60]], [250 / 3] * 3),
        # The precision of 1/2 at rank 2 is raised to the 2/3 at rank 3.
        ([(0, 10), (50, 60)], [[80, 90], [0, 10], [50, 60]], [200 / 3] * 3),
        # An IoU of exactly 0.7 passes five of the ten thresholds.
        ([(0, 10), (50, 60)], [[0, 7]], [50, 0, 25]),
        # Once its best is taken, a prediction may find another, here at an IoU of 0.8.
        ([(0, 10), (0, 8)], [[0, 10], [0, 10]], [100, 100, 85]),
        # Only ten predictions count.
        ([(0, 10), (50, 60)], [[80, 90]] * 9 + [[0, 10], [50, 60]], [5] * 3),
    ],
)
def test_average_precision(tmp_path, truth, ranked, expected):
    benchmark = benchmark_of(tmp_path, truth, [(0, 1), (2, 3), (4, 5)])
    found = scores(benchmark, ranked, [[90, 91]] * 4)
    assert [found[name][0] for name in AP] == pytest.approx(expected)
    assert [found[name][1] for name in AP] == [0, 0, 0]


def test_the_fixed_moment_counts_any_true_moment_but_each_query_once(tmp_path):
    train = [[(0, 10), (0, 11), (0, 9)], [(20, 30), (80, 100)], [(50, 60), (80, 100)]]
    benchmark = benchmark_of(tmp_path, [(80, 100)], train=train)
    metrics = benchmark.metrics({"test": pa.table({"moments": [[[0, 1]]]})})
    assert metrics["test"]["baseline_R1@0.5"] == 100


def test_datasets_that_differ_in_a_second_moment_have_different_digests(tmp_path):
    queries = [[(0, 10)], [(0, 10), (20, 30)], [(0, 10), (20, 31)]]
    digests = {benchmark_of(tmp_path / str(n), each).digest for n, each in enumerate(queries)}
    assert len(digests) == 3


def test_a_batch_repeats_moments_which_leaves_the_loss_as_it_is(tmp_path):
    benchmark = benchmark_of(tmp_path, [(0, 20), (60, 100)], [(0, 40)])
    table = benchmark.groups["test"]
    batcher = QueryBatcher(benchmark.dataset, table, Vocabulary.from_texts(table["words"]))
    labels = batcher.batch(Request(torch.arange(2).numpy())).labels
    assert labels.tolist() == [[[0, 2], [6, 10]], [[0, 4], [0, 4]]]

    spans = torch.tensor([[0.0, 2], [0, 3], [7, 10], [0, 10]]).expand(2, -1, -1)
    cells = MomentMap(torch.arange(8.0).view(2, 4), spans, torch.ones(2, 4, dtype=torch.bool))
    expected = torch.tensor([[1, 1 / 3, 0.5, 0], [0, 0.5, 0, 0]])
    torch.testing.assert_close(soft_targets(cells, labels), expected)
    second = MomentMap(*(field[1:] for field in cells))
    assert map_loss([second], labels[1:]) == map_loss([second], torch.tensor([[0.0, 4]]))
