"""Which answers count as correct. The challenge's figures are those that its script gives."""

import pyarrow as pa
import pytest

from primschema import Dataset
from primtrain.evaluation.results import ItemScores
from primtrain.tasks import open_benchmark
from training.toy import write_dataset
from training.toy_effects import scene


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    train = [scene(answer, [[1]], ("what", [answer], [1])) for answer in ("yes", "3", "1.0", "1")]
    return open_benchmark(Dataset(write_dataset(tmp_path_factory.mktemp("set"), train, task="vqa")))


@pytest.fixture
def score(benchmark):
    def score(predicted, answers):
        items = pa.table({"answers": [answers], "family": [None]})
        said = pa.Table.from_pylist([benchmark.read_prediction({"answer": predicted})])
        scores = benchmark.score(items, said)
        return scores["accuracy"][0], scores["lenient_accuracy"][0]

    return score


def ten(*answers):
    return [*answers, *["other"] * (10 - len(answers))]


@pytest.mark.parametrize(
    ("matches", "expected"), [(0, 0), (1, 0.3), (2, 0.6), (3, 0.9), (4, 1), (10, 1)]
)
def test_soft_accuracy(score, matches, expected):
    assert score("cat", ten(*["cat"] * matches)) == (expected, expected)


@pytest.mark.parametrize(
    ("predicted", "answer"),
    [("six", "6"), ("an owl", "owl"), ("x-ray", "x ray"), ("Yes", "yes"), ("wont", "won't")],
)
def test_the_challenge_normalises_only_if_the_annotators_disagree(score, predicted, answer):
    assert score(predicted, [answer] * 10) == (0, 1)
    assert score(predicted, ten(*[answer] * 9)) == (1, 1)


@pytest.mark.parametrize(
    ("predicted", "answers", "expected"),
    [
        ("wendy's", ten(*["wendys"] * 6), (0, 1)),
        ("kid's", ten("kid's", "kids", "kids"), (0.3, 0.9)),
        ("1,000", ten("1000"), (0.3, 0.3)),
        ("1.5", ten("15"), (0, 0)),
        # A mark that stands beside a space anywhere in the answer joins words everywhere in it.
        ("red,white, blue", ten("red white blue"), (0, 0.3)),
        ("red,white, blue", ten("redwhite blue"), (0.3, 0)),
        ("ice\tcream\n", ["ice cream"] * 10, (1, 1)),
        ("ice  cream", ["ice cream"] * 10, (0, 1)),
        ("cafe\u0301", ["caf\u00e9"] * 10, (1, 1)),
        ("cat", ["cat"] * 3, (1, 1)),
    ],
)
def test_the_challenges_finer_points(score, predicted, answers, expected):
    assert score(predicted, answers) == expected


@pytest.mark.parametrize("answers", [ten("the", "the"), ten("?"), ["a"] * 10, ["a"], ["."]])
def test_an_empty_answer_never_scores(score, answers):
    assert score("", answers) == score(" \t", answers) == (0, 0)
    assert min(score(answers[0], answers)) > 0


@pytest.mark.parametrize(
    ("answer", "spellings"),
    [
        ("yes", [True, "True", "TRUE", "Yes.", " yes! ", '"Yes."']),
        ("no", [False, "False", "No."]),
        ("true", ["True", "true."]),
        ("3", [3, 3.0, "3.0", "3.000000", "3,0", "3."]),
        ("2.5", [2.5, "2.5."]),
        ("red caf\u00e9", ["Red\u00a0cafe\u0301"]),
    ],
)
def test_a_single_answer_survives_tables_and_sentences(score, answer, spellings):
    assert [score(spelling, [answer]) for spelling in spellings] == [(1, 1)] * len(spellings)


@pytest.mark.parametrize(
    ("predicted", "answer", "lenient"),
    [("30", "3", 0), ("3,000", "3", 0), ("False", "yes", 0), ("1.0", "1", 0), ("three", "3", 1)],
)
def test_another_answer_stays_wrong(score, predicted, answer, lenient):
    assert score(predicted, [answer]) == (0, lenient)


def test_an_alternative_answer_replaces_the_answer_in_a_figure_of_its_own(tmp_path):
    test = [scene(name, [[1]], ("what", ["no"], [1]), family=name[0]) for name in ("a1", "a2", "b")]
    root = write_dataset(tmp_path, [scene("t", [[1]], ("what", ["no"], [1]))], (), test, task="vqa")
    benchmark = open_benchmark(Dataset(root))
    items = benchmark.groups["test"].append_column("alternative_answer", [["yes", "yes", None]])
    scores = benchmark.score(items, pa.table({"answer": ["yes", "no", "no"]}))
    assert scores["accuracy"].tolist() == [0, 1, 1]
    assert scores["alternative_accuracy"].tolist() == [1, 0, 1]
    assert [name for name in scores if "alternative_accuracy/" in name] == [
        "alternative_accuracy/a"
    ]


@pytest.mark.parametrize(("lenient", "warns"), [({}, True), ({"lenient_accuracy": [0.6]}, False)])
def test_soft_scores_of_the_first_release_are_warned_of(tmp_path, capsys, lenient, warns):
    table = pa.table({"item_id": ["a"], "accuracy": [0.6], "baseline_accuracy": [0.0], **lenient})
    ItemScores({"test": table}, "digest", "accuracy").write(tmp_path)
    ItemScores.read(tmp_path)
    assert ("An earlier release" in capsys.readouterr().err) == warns
