"""The examples on DistilBERT and on pixels, with the published weights that they name."""

import pytest

from pretrained_examples import build_questions, run_example
from primschema._shared.pretrained.hub import HubError, hub_file
from tiny_models import write_tiny_resnet

pytestmark = pytest.mark.models


@pytest.fixture(scope="module")
def questions(tmp_path_factory, scheduler):
    folder = tmp_path_factory.mktemp("questions")
    return build_questions(folder, write_tiny_resnet(folder / "resnet"), scheduler, count=6)


@pytest.mark.parametrize(
    ("name", "model", "epochs"),
    [
        ("with_transformers.py", "distilbert/distilbert-base-uncased", 3),
        ("on_pixels.py", "timm/resnet18.a1_in1k", 5),
    ],
)
def test_an_example_learns_with_its_defaults(
    name, model, epochs, questions, tmp_path, monkeypatch, capsys
):
    try:
        hub_file(model, "config.json")
    except HubError as error:
        pytest.skip(f"{model} was NOT TESTED, as the hub refused it: {error}")
    monkeypatch.chdir(tmp_path)
    _, losses = run_example(name, questions, monkeypatch=monkeypatch, capsys=capsys)
    assert len(losses) == epochs
    assert losses[-1] < losses[0]
