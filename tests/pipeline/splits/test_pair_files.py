import json

import pytest

from primprep.language.synonyms import load_synonyms
from primprep.splits.holdout import choose_pairs
from primprep.splits.image_lists import read_image_lists
from primprep.splits.pair_files import write_pair_file
from primschema import PrimError

PAIRS = ["red bus", "eat horse"]


@pytest.mark.parametrize(
    "content",
    [
        "# mine\nRed bus  # the first\n\neat_horse\n",
        "red,bus\reat,horse,,",
        "\u201cred\u00a0bus\u201d\n\ufeffeat\thorse",
        '\ufeffmodifier;noun\r\n"red";"bus"\r\n;\r\neat;horse',
        "Noun,Modifier\nbus,red\nhorse,eat",
        "object,attribute\nbus,red\nhorse,eat",
        "Obj State\nbus red\nhorse eat",
        "pair\nred,bus\neat horse",
        "# a\n" * 60 + "Head;Mod\nbus;red # b\nhorse;eat",
        "noun\tmodifier\nbus\tred\nhorse eat",
        ',modifier,noun,note\n0,red,bus,"rare, it seems"\n1,eat,horse,',
        "adjective,verb,noun\nred,,bus\n,eat,horse",
        "sep=;\nThe pairs of my paper;\n\npair;images;kind\nred bus;3;a\neat horse;4;v",
        "pairs\nred bus\neat horse",
        "modifier,noun\nred,bus\nmodifier,noun\neat horse",
        '["red bus", {"Verb": "eat", "noun": "horse"}]',
        '{"heldout_pairs": [["red", "bus"], "eat_horse"]}',
        '{"pairs": [{"pair": "red bus", "test_images": 3}, {"pair": "eat horse"}]}',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_ways_to_write_two_pairs(tmp_path, content, encoding):
    (tmp_path / "pairs").write_bytes(content.encode(encoding))
    assert choose_pairs(str(tmp_path / "pairs")) == PAIRS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "lists no pairs"),
        ("modifier,noun\n", "lists no pairs"),
        ("{}", "lists no pairs"),
        ("red bus\n\nbig red bus", "line 3: 'big red bus' is not"),
        ("red,bus,12", "needs a header"),
        ("red,12", "line 1"),
        ("modifier,noun\nred,", r'line 2: .* such as "red bus"\.$'),
        ("big red bus\nmodifier,noun\nred,bus,car", "line 3"),
        ("My list\nmodifier,noun\nred,bus", "a title or a pair"),
        ("object,look\nbus,red", "line 1: .* looks like a header"),
        ("target,attribute\nbus,red", "looks like a header"),
        ("modifier,noun,note\nred,,rare", "line 2"),
        ("**red** bus", "line 1"),
        ("[1]", "entry 1"),
        ('["big red bus"]', r'entry 1: .* such as "red bus"\.$'),
        ('["red bus"', "not valid JSON"),
        ("red bus\nold café", "line 2: not valid UTF-8"),
    ],
)
def test_a_bad_file_of_pairs(tmp_path, content, message):
    (tmp_path / "pairs").write_bytes(content.encode("cp1252"))
    with pytest.raises(PrimError, match=message):
        choose_pairs(str(tmp_path / "pairs"))


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.JSON"])
def test_what_is_written_is_read(tmp_path, name):
    write_pair_file(tmp_path / name, [*PAIRS, "old pair", "old café"])
    assert choose_pairs(str(tmp_path / name)) == [*PAIRS, "old pair", "old café"]


def test_pairs_as_json_lines(tmp_path):
    rows = '{"object": "bus", "attribute": "red"}\n{"pair": "eat horse"}'
    (tmp_path / "a.jsonl").write_text(rows)
    assert choose_pairs(str(tmp_path / "a.jsonl")) == PAIRS


def test_synonyms_and_image_lists_are_read_as_annotations_are(tmp_path):
    def save(document):
        text = json.dumps(document, indent=1).replace("\n", "\r\n")
        (tmp_path / "a.json").write_bytes(text.encode("utf-16"))
        return tmp_path / "a.json"

    lists = {"adjectives": {"big": [" Large"]}, "nouns": {}, "verbs": {}}
    assert load_synonyms(save(lists)).adjectives == {"big": ("big", "large")}
    fold = {"heldout_pairs": ["red_bus"], "train_images_split": [1, "2", 3.0, 1]}
    fold |= {"val_images_split": [], "test_images_split": ["é/a.b"]}
    assert read_image_lists(save(fold), ["red bus"]).train == {"1", "2", "3"}
    with pytest.raises(PrimError, match="None is not an image's id"):
        read_image_lists(save(fold | {"val_images_split": [None]}), ["red bus"])
