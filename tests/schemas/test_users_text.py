"""Users' text stays text in messages, in suggested flags and in a dataset's card."""

from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

import primprep.cli
import primtrain.cli
from primprep.writing.card import dataset_card
from primschema import Dataset, PrimError
from primschema._shared.cli import print_text
from primschema._shared.console import say, warn
from primschema._shared.spelling import as_flags

ESCAPE = "\x1b]0;title\x07"
SPELT = r"\x1b]0;title\x07"


@pytest.mark.parametrize("show", [say, warn, print_text, lambda text: print(PrimError(text))])
def test_a_message_keeps_its_lines_and_spells_out_escapes(show, capsys):
    show(f"one {ESCAPE}\n[bold]two")
    assert "".join(capsys.readouterr()).endswith(f"one {SPELT}\n[bold]two\n")


@pytest.mark.parametrize(
    ("main", "command"), [(primprep.cli.main, "verify"), (primtrain.cli.main, "run")]
)
def test_an_unknown_key_or_flag_cannot_act_on_the_terminal(main, command, tmp_path, capsys):
    (tmp_path / "c.toml").write_text(r'"\u001b]0;title\u0007" = 1')
    assert main([command, "shards", "--config", str(tmp_path / "c.toml")]) == 1
    assert SPELT in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main([command, "shards", f"--{ESCAPE}"])
    assert "\x1b]" not in capsys.readouterr().err


def test_a_flags_value_is_quoted_for_the_shell():
    assert as_flags("`out='my runs; $x'`, `device='cpu'`") == "--out 'my runs; $x', --device cpu"


@pytest.mark.parametrize("name", ["a: b #c", "no", "1.0", "<b>*x*|[y](z)"])
def test_a_card_gives_names_and_warnings_as_they_are(name):
    manifest = Dataset(Path(__file__).parents[1] / "training/format1/vqa").manifest
    card = dataset_card(manifest.model_copy(update={"name": name, "warnings": [f"Saw {name}"]}))
    _, header, body = card.split("---\n", 2)
    assert yaml.safe_load(header)["pretty_name"] == name
    tokens = MarkdownIt().parse(body)
    texts = [[(c.type, c.content) for c in token.children] for token in tokens if token.children]
    assert [("text", name)] in texts and [("text", f"Saw {name}")] in texts
