import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from primschema import PrimError
from primschema._shared.table_files import Columns, read_table

COLUMNS = Columns(
    {"image": ("image_id", "image"), "text": ("caption", "text"), "at": ("at",), "tags": ("tags",)},
    required=[["image"], ["text"]],
    lists=["tags"],
    numbers=["at"],
)
ROWS = [{"image": "a", "text": "A bus, red; old"}, {"image": "b", "text": 'A "café"'}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def read(folder, name, content, names=(), encoding="utf-8"):
    (folder / name).write_bytes(content.encode(encoding))
    return list(read_table(folder / name, COLUMNS.renamed(names)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", 'image,text\na,"A bus, red; old"\nb,"A ""café"""'),
        ("t.CSV", '\ufeffImage ID;Caption;\r\na;"A bus, red; old";\r\n;;\r\n\r\nb;A "café";'),
        ("t.csv", 'sep=,\rMy text, at last\r\rtext, imageId\r"A bus, red; old", a\rA "café", b'),
        ("t.csv", ',image,text\n0,a,"A bus, red; old"\n\ufeff,image,text\n1,b,A "café"'),
        ("t.tsv", 'image\ttext\na\tA bus, red; old\nb\t"A ""café"""'),
        ("t.txt", 'image| text\na| A bus, red; old\nb| A "café"'),
        ("t.jsonl", LINES),
        ("t.json", LINES.replace("\n", "\r\n\r\n")),
        ("t", LINES.replace('"text"', '"Caption"')),
        ("t.jsonl", json.dumps(ROWS)),
        ("t.json", json.dumps({"version": 1, "data": ROWS}, indent=1)),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_every_form_gives_the_same_rows(tmp_path, name, content, encoding):
    assert [row.values for row in read(tmp_path, name, content, encoding=encoding)] == ROWS


def test_parquet(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "t.parquet")
    assert [row.values for row in read_table(tmp_path / "t.parquet", COLUMNS)] == ROWS


def test_a_stray_quote_spoils_only_its_own_row(tmp_path):
    rows = read(tmp_path, "t.tsv", 'image\ttext\na\t"Go" sign\nb\tA "Stop" sign\n')
    assert "a quote is out of place" in rows[0].fault
    assert rows[1].values == {"image": "b", "text": 'A "Stop" sign'}


def test_cells_hold_lists_and_decimal_commas(tmp_path):
    cells = ["2,5;[1, 2]", "3;['it', \"it's\"]", ";[laughs]", "1;['a' 'b']"]
    rows = read(tmp_path, "t.csv", "image;text;at;tags\n" + "".join(f"a;b;{c}\n" for c in cells))
    values = [(row.values["at"], row.values["tags"]) for row in rows[:3]]
    assert values == [("2.5", [1, 2]), ("3", ["it", "it's"]), (None, "[laughs]")]
    assert (rows[3].place, "with commas" in rows[3].fault) == ("line 5", True)


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("t.csv", 'image,text\na,"Two\nlines"\nb,A bus, red', "more cells than the header"),
        ("t.tsv", "image\ttext\tat\n\n\nb\tc\t1,234", "thousands or decimals"),
        ("t.json", LINES + '\n{"image": "c', "not valid JSON"),
    ],
)
def test_a_bad_row_is_given_with_its_line(tmp_path, name, content, fault):
    last = read(tmp_path, name, content)[-1]
    assert (last.place, last.values) == ("line 4", {})
    assert fault in last.fault


def test_columns_are_named_by_title_or_position(tmp_path):
    names = ["caption=Alt text", "image=url"]
    (row,) = read(tmp_path, "t.csv", "url,text,alt_text\na,b,c", names)
    assert (row.values, row.others) == ({"image": "a", "text": "c"}, {"text": "b"})
    rows = read(tmp_path, "t.tsv", "A bus, red\ta\nA car\tb", ["text=1", "image=2"])
    assert [row.values["image"] for row in rows] == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "content", "names", "message"),
    [
        ("t.csv", "image,alt\na,b", [], r"caption or text \(it has: image, alt\).*caption=TITLE"),
        ("t.csv", "image,text\na,b", ["at=when"], "no column titled when"),
        ("t.csv", "image,text\na,b", ["colour=text"], "not one of image_id, caption"),
        ("t.csv", "image,text,text\na,b,c", [], "two columns"),
        ("t.csv", 'image,text\na,"A bus\nb,c', [], "line 2: a quote"),
        ("t.csv", "image,text\n", [], "is empty"),
        ("t.json", json.dumps(ROWS)[:-5], [], "not valid JSON"),
        ("t.parquet", LINES, [], "cannot be read as Parquet"),
        ("t.xlsx", "", [], "Save it as CSV"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, name, content, names, message):
    with pytest.raises(PrimError, match=message):
        read(tmp_path, name, content, names)
