import json

import pytest

from primprep.language import find_parser
from primprep.language.synonyms import Synonyms, load_synonyms
from primschema import PrimError

LISTS = {"adjectives": {"big": ["Large", "big"]}, "nouns": {"dog": ["pup"]}, "verbs": {"eat": []}}
EXPECTED = Synonyms({"big": ("big", "large")}, {"dog": ("dog", "pup")}, {"eat": ("eat",)})


def test_own_lists_cover_the_24_pairs():
    own = load_synonyms(None)
    assert set(own.adjectives) == {"big", "black", "blue", "brown", "red", "small", "white"}
    assert set(own.verbs) == {"eat", "fly", "hold", "lie", "ride", "stand"}
    assert " ".join(own.nouns) == "bird boat bus cat child dog horse man plane table truck woman"


def test_own_entries_are_lemmas_that_a_parser_can_return():
    words = [
        word
        for group in vars(load_synonyms(None)).values()
        for words in group.values()
        for word in words
    ]
    parses = find_parser("builtin").load("cpu").parse([f"a {word}" for word in words])
    assert [[token.lemma for token in tokens[1:]] for tokens in parses] == [[w] for w in words]


def test_one_file_with_a_byte_order_mark(tmp_path):
    file = tmp_path / "lists.json"
    file.write_text(json.dumps({"license": "none", **LISTS}), encoding="utf-8-sig")
    assert load_synonyms(file) == EXPECTED


def test_upstream_folders(tmp_path):
    for group, lists in LISTS.items():
        (tmp_path / group).mkdir()
        (tmp_path / group / "._resource_fork.json").write_bytes(b"\xff")
        for head, words in lists.items():
            (tmp_path / group / f"{head}.json").write_text(json.dumps(words), encoding="utf-8-sig")
    assert load_synonyms(tmp_path) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "is not valid JSON"),
        ("[]", "does not hold a JSON object"),
        (json.dumps({"adjectives": {}, "nouns": {}}), "holds no synonym list"),
        (json.dumps({"adjectives": {}, "nouns": {}, "verbs": {}}), "holds no synonym list"),
        (json.dumps({**LISTS, "nouns": {"dog": "pup"}}), "nouns/dog is not a list of words"),
        (json.dumps({**LISTS, "nouns": {"dog": [1]}}), "nouns/dog is not a list of words"),
        (json.dumps({**LISTS, "nouns": {"dog": [], "Dog": []}}), "two lists for 'dog'"),
    ],
)
def test_malformed_files(tmp_path, content, message):
    file = tmp_path / "lists.json"
    file.write_text(content)
    with pytest.raises(PrimError, match=message):
        load_synonyms(file)


def test_missing_file_and_wrong_folder(tmp_path):
    with pytest.raises(PrimError, match=r"Cannot read .*absent\.json"):
        load_synonyms(tmp_path / "absent.json")
    with pytest.raises(PrimError, match="holds no synonym list"):
        load_synonyms(tmp_path)


def test_published_lists(shared):
    published = load_synonyms(shared / "data/nikolaus/synonyms.json")
    assert [len(group) for group in vars(published).values()] == [13, 18, 13]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '{"nouns": {"dog": ["pup", "hound"]}}'),
        ("a.json", '{"Noun": {"dog": ["pup", "hound"]}, "note": "Mine."}'),
        ("a.csv", 'group,word,synonyms\nnoun,dog,"pup, hound,"'),
        ("a.tsv", "Word\tSynonym\tPOS\ndog\tpup\tNOUN\nDog\thound\tnouns"),
    ],
)
def test_one_group_is_enough_in_any_form(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert load_synonyms(tmp_path / name) == Synonyms({}, {"dog": ("dog", "pup", "hound")}, {})


def test_a_misspelt_group_is_not_passed_over(tmp_path):
    (tmp_path / "a.json").write_text('{"nouns": {"dog": ["pup"]}, "adjs": {"big": ["large"]}}')
    with pytest.raises(PrimError, match="'adjs', which is not a group"):
        load_synonyms(tmp_path / "a.json")
