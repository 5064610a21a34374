from types import SimpleNamespace

import numpy as np
import pytest

from primschema.negatives import BASELINES, BlindBaselines, blind_credits
from primschema.negatives.trigrams import Trigrams

CORPUS = ["A dog chases a ball.", "a dog chases a cat", "A cat sleeps on a mat", "the dog sleeps"]


def credits(*choices):
    return {name: list(each) for name, each in BlindBaselines(CORPUS).credits(choices).items()}


def test_each_baseline_takes_its_own_shortcut():
    assert credits(["a dog", "a big dog"], ["a big dog", "a dog"])["length"] == [1, 0]
    assert credits(["a dog", "a mat"], ["a yak", "a mat"])["frequency"] == [1, 0]
    assert credits(["a dog chases a ball", "a ball chases a dog"]) == {
        "length": [0.5],
        "frequency": [0.5],
        "language_model": [1],
    }


def test_ties_share_the_credit_and_case_is_ignored():
    found = credits(["A dog.", "a DOG", "a dog !", "a yak on a hot tin roof"], ["", "..."])
    assert all(each == pytest.approx([1 / 3, 1 / 2]) for each in found.values())


def test_a_score_does_not_depend_on_the_other_texts():
    baselines, texts = BlindBaselines(CORPUS), ["a cat chases", "", "the yak sleeps on a dog"]
    together = baselines.scores(texts)
    for row, text in enumerate(texts):
        assert baselines.scores([text]) == {name: together[name][row] for name in BASELINES}
    assert credits() == {name: [] for name in BASELINES}


@pytest.mark.parametrize("context", [(0, 0), (0, 2), (2, 3), (3, 2), (1, 1)])
def test_the_next_word_has_a_probability_of_one_in_all(context):
    model = Trigrams(np.array([0, 0, 2, 3, 4, 0, 0, 2, 3, 2, 0, 0, 4, 0, 0]), 5)
    words = range(1, 5) if context[1] == 0 else range(5)  # No text is empty.
    total = sum(np.exp(model.log_probabilities(np.array([*context, word])))[0] for word in words)
    assert total == pytest.approx(1, abs=0.2 if context[1] == 0 else 1e-9)


def test_without_training_texts_no_baseline_sees_the_text_that_it_judges():
    choices = [[f"true{n} word{n}", f"false{n} other{n}"] for n in range(40)]
    found = blind_credits(SimpleNamespace(splits=["test"]), choices, list(map(str, range(40))))
    assert {name: each.mean() for name, each in found.items()} == dict.fromkeys(BASELINES, 0.5)
    alone = blind_credits(SimpleNamespace(splits=["test"]), [["a", "b c"]], ["0"])
    assert alone["length"] == [1]
