import shutil

import pytest

from primprep.language import find_tagger
from primschema import PrimError


def test_nltk_data_is_fetched_when_absent_or_the_remedy_is_named(tmp_path, monkeypatch):
    nltk = pytest.importorskip("nltk")
    package = "averaged_perceptron_tagger_eng"

    def download(name, **_):
        folder = tmp_path / "taggers" / name
        folder.mkdir(parents=True)
        for part, content in (
            ("weights", "{}"),
            ("tagdict", '{"red": "JJ"}'),
            ("classes", '["NN"]'),
        ):
            (folder / f"{name}.{part}.json").write_text(content)

    def offline(name, **_):
        raise ValueError("no network")

    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    monkeypatch.setattr(nltk, "download", download)
    (tokens,) = find_tagger("nltk").load("cpu").parse(["Red cubes"])
    assert [(token.text, token.xpos) for token in tokens] == [("Red", "JJ"), ("cubes", "NN")]
    shutil.rmtree(tmp_path / "taggers")
    monkeypatch.setattr(nltk, "download", offline)
    with pytest.raises(PrimError, match=f"{package}.*tagger='builtin'"):
        find_tagger("nltk")
