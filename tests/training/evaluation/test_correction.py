import json
from math import log

import numpy as np
import pyarrow as pa
import pytest
import torch

import primtrain
from primschema import Dataset, PrimError
from primtrain.evaluation.correction import Correction, Strengths, candidate_columns
from primtrain.tasks import open_benchmark
from training.toy import image, write_dataset

RED, BIG = np.eye(2, 4)
BELIEFS = ({"big": 0.6, "red": 0.3}, {"bus": 0.9})
PHRASES = [{"modifier": "red", "noun": "bus", "embedding": np.float16(RED), "mean_cosine": 0.5}]


def write(root, novelty="novel", phrases=PHRASES, **options):
    """Training has "red" and "bus" in half of its items each, and never together."""
    texts = ["red cat sits"] * 10 + ["big bus goes"] * 9 + ["Big buses go"]
    looks = [[3 * RED, BIG], [BIG, RED]] * 10  # So that the images teach a model nothing.
    train = [image(f"t{n}", text, (0, 1), features=looks[n]) for n, text in enumerate(texts)]
    train[-1].items[0]["noun"] = "bus"
    val, test = (
        [
            image(f"{name}-red", "red bus goes", (0, 1), novelty=novelty, features=[3 * RED, BIG]),
            image(f"{name}-big", "big bus goes", (0, 1), features=[BIG, RED]),
        ]
        for name in ("val", "test")
    )
    return write_dataset(root, train, val, test, phrases=phrases, **options)


def believing(benchmark, items):
    tokens = benchmark.vocabulary.tokens
    logits = torch.tensor([[log(own.get(word, 1e-9)) for word in tokens] for own in BELIEFS])
    words = {"modifier": ["big"] * len(items), "noun": ["bus"] * len(items)}
    return pa.table(words | candidate_columns(logits.repeat(len(items), 1)))


def corrector(root):
    benchmark = open_benchmark(Dataset(root))
    digest = benchmark.dataset.manifest.files["phrases.parquet"].sha256
    return benchmark, Correction(benchmark, benchmark.vocabulary.tokens, digest)


def modifiers(root, *strengths):
    benchmark, correction = corrector(root)
    items = benchmark.splits["test"]
    corrected = correction.apply(items, believing(benchmark, items), Strengths(*strengths))
    assert corrected["uncorrected_modifier"].to_pylist() == ["big", "big"]
    return corrected["modifier"].to_pylist()


@pytest.mark.parametrize("novelty", ["novel", "seen"])
def test_each_term_tips_the_choice_where_it_does_by_hand_whatever_is_held_out(tmp_path, novelty):
    root = write(tmp_path, novelty)
    # By lemma, 5 "red bus" are expected and none occurs. The model's odds against it are 2 to 1.
    discount = log(2) / log(5.5 / 0.5)
    assert modifiers(root, 0.99 * discount, 0) == ["big", "big"]
    assert modifiers(root, 1.01 * discount, 0) == ["red", "red"]
    # The red image's cosine is 0.5 above the phrase's mean, and the other's is 0.5 below it.
    assert modifiers(root, 0, 0.99 * log(2) / 0.5) == ["big", "big"]
    assert modifiers(root, 0, 1.01 * log(2) / 0.5) == ["red", "big"]


def test_the_search_scores_each_open_strength_on_the_validation_pairs(tmp_path):
    benchmark, correction = corrector(write(tmp_path, settings={"val_pairs": {"red bus": {}}}))
    on_val = {name: believing(benchmark, benchmark.groups[name]) for name in ("val", "val_novel")}
    tried = correction.search(on_val.get, None, None)
    assert [tried[0, 0], tried[1, 0], tried[0, 10]] == [(1, 0, 0), (0, 1, 0), (1, 1, 1)]
    assert {each.discount for each in correction.search(on_val.get, 0.25, None)} == {0.25}


def train(root, out, **settings):
    brief = {"method": "pretrain", "epochs": 1, "width": 32, "heads": 1, "device": "cpu"}
    return primtrain.train(root, out=out, **brief | settings)


def test_a_run_reports_both_figures_and_its_predictions_are_the_corrected_ones(tmp_path):
    root = write(tmp_path / "data")
    run = train(root, tmp_path / "run", epochs=30, learning_rate=0.01, discount=0)
    novel = run.metrics["test_novel"]
    assert (novel["both_accuracy"], novel["uncorrected_both_accuracy"]) == (1, 0)
    assert novel["uncorrected_harmonic_mean"] == 0 and "harmonic_mean" in repr(run)
    assert run.settings["phrase_weight"] > 0
    assert primtrain.evaluate(run).metrics == run.metrics

    predictions = primtrain.predict(run)
    assert not {"discount", "uncorrected_noun", "noun_ids"} & predictions.rows[0].keys()
    assert primtrain.score(root, predictions).metrics["test_novel"]["both_accuracy"] == 1
    with pytest.raises(PrimError, match=r"phrases of .* differ"):
        primtrain.evaluate(run, dataset=write(tmp_path / "other", phrases=()))


def test_validation_pairs_choose_the_strengths_and_the_run_reports_them(tmp_path):
    root = write(tmp_path / "data", settings={"val_pairs": {"red bus": {}}})
    run = train(root, tmp_path / "run", epochs=30, learning_rate=0.01, discount=0)
    assert run.settings["phrase_weight"] is None
    chosen = run.metrics["val_novel"]
    assert (chosen["discount"], chosen["harmonic_mean"]) == (0, 1) and chosen["phrase_weight"] > 0
    rows = primtrain.predict(run, split=["test_novel"]).rows
    assert [row["modifier"] for row in rows] == ["red"]


def test_the_text_only_ablation_gets_no_phrase_score(tmp_path):
    root = write(tmp_path / "data")
    assert train(root, tmp_path / "run", visual_input="none").settings["phrase_weight"] == 0
    with pytest.raises(PrimError, match="hides the image"):
        train(root, tmp_path / "other", visual_input="none", phrase_weight=5)


@pytest.mark.parametrize(
    "settings", [{"profile": "paper"}, {"model": "primtrain.models.vlbert:VLBert"}]
)
def test_the_papers_profile_and_a_users_model_are_left_as_they_are(tmp_path, settings):
    run = train(write(tmp_path / "data"), tmp_path / "run", **settings)
    assert "uncorrected_both_accuracy" not in run.metrics["test_novel"]
    assert json.loads((run.path / "run.json").read_text())["model"]["neighbours"] == 0
