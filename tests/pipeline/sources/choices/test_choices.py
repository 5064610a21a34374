import json

import pytest

from corpora import write_jsonl
from primprep.engine.ledger import Ledger
from primprep.sources import read_corpus
from primprep.sources.corpus import ReadOptions
from primschema import PrimError


def read(source, **options):
    ledger = Ledger()
    corpus = read_corpus(source, ledger, ReadOptions(**options), "choices")
    texts = [text for media in corpus.media for text in media.texts]
    return corpus, texts, ledger.rejects()["reason"].to_pylist()


def write_sugarcrepe(folder):
    folder.mkdir(parents=True)
    for kind, negative in {"swap_att": "a blue cup, red lid", "add_obj": "a cup and a fox"}.items():
        record = {
            "filename": "7.jpg",
            "caption": "a red cup, blue lid",
            "negative_caption": negative,
        }
        (folder / f"{kind}.json").write_text(json.dumps({"0": record}, indent=4))


def test_sugarcrepe_is_a_test_whose_files_are_its_kinds(tmp_path, capsys):
    write_sugarcrepe(tmp_path / "data")
    (tmp_path / "data/coco/images/val2017").mkdir(parents=True)
    corpus, texts, rejects = read(tmp_path)
    assert (corpus.name, corpus.roles, rejects) == ("sugarcrepe", {"test": "test"}, [])
    assert [(text.id, *text.label) for text in texts] == [
        ("add_obj/0", ("a cup and a fox",), "add_obj"),
        ("swap_att/0", ("a blue cup, red lid",), "swap_att"),
    ]
    assert corpus.media[0].folder == tmp_path / "data/coco/images/val2017"
    assert "lacks SugarCrepe's add_att.json" in capsys.readouterr().err


@pytest.mark.parametrize("images", ["coco", "coco/val2017"])
def test_one_file_of_sugarcrepe_with_its_images_elsewhere(tmp_path, images):
    write_sugarcrepe(tmp_path / "data")
    (tmp_path / "coco/val2017").mkdir(parents=True)
    corpus, (text,), _ = read(tmp_path / "data/swap_att.json", images=tmp_path / images)
    assert (text.split, text.label.kind) == ("test", "swap_att")
    assert corpus.media[0].folder == tmp_path / "coco/val2017"


@pytest.mark.parametrize(
    "table",
    [
        "Image;True caption;Negative 1;Negative 2;Negative 3\na.jpg;a cat;a dog;a cow;\n",
        "image,caption,negatives\na.jpg,a cat,\"['a dog', 'a cow']\"\n",
    ],
)
def test_several_false_captions(tmp_path, table):
    (tmp_path / "mine.csv").write_text(table)
    corpus, (text,), _ = read(tmp_path / "mine.csv")
    assert (text.text, text.label) == ("a cat", (("a dog", "a cow"), None))
    assert corpus.roles[text.split] == "test"


def test_a_kind_is_the_same_in_any_letter_case(tmp_path):
    kinds = ["Add_obj", "add_obj", "ADD_OBJ"]
    rows = [{"image": "a.jpg", "caption": "a cat", "foil": "a dog", "kind": each} for each in kinds]
    write_jsonl(tmp_path / "mine.jsonl", rows)
    _, texts, _ = read(tmp_path / "mine.jsonl")
    assert [text.label.kind for text in texts] == ["add_obj"] * 3


def test_rows_that_are_no_choice_are_dropped(tmp_path):
    negatives = ["a dog", None, " a  cat", ["a dog", "a dog"], ["a dog", 3]]
    rows = [{"image": "a.jpg", "caption": "a cat", "foil": each} for each in negatives]
    write_jsonl(tmp_path / "mine.jsonl", rows)
    _, texts, rejects = read(tmp_path / "mine.jsonl")
    assert len(texts) == 1
    assert sorted(rejects) == [
        "it has no false caption",
        "the false caption is empty, or is not text",
        *["two of its captions are the same"] * 2,
    ]


def test_a_table_keeps_its_splits_and_may_not_mix_rows_with_none(tmp_path):
    row = {"image": "a.jpg", "caption": "a cat", "negative": "a dog"}
    write_jsonl(tmp_path / "mine.jsonl", [row | {"split": "train"}, row | {"split": "val"}])
    assert read(tmp_path / "mine.jsonl")[0].roles == {"train": "train", "val": "val"}
    write_jsonl(tmp_path / "mine.jsonl", [row | {"split": "train"}, row])
    with pytest.raises(PrimError, match='has no "split"'):
        read(tmp_path / "mine.jsonl")
