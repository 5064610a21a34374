import shlex
import subprocess
import sys

import pytest

from primtrain.cli import PROGRAM


def test_help_needs_no_torch():
    command = [sys.executable, "-X", "importtime", "-W", "error", "-m", "primtrain", "run", "-h"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--epochs" in result.stdout
    assert "primtrain.cli" in imported
    assert not {"torch", "numpy", "pyarrow"} & imported


@pytest.mark.parametrize("command", PROGRAM.commands, ids=lambda command: command.name)
def test_each_command_has_valid_examples_and_a_panel_for_each_flag(command):
    assert command.examples
    for example in command.examples:
        call = PROGRAM.parse(shlex.split(example)[1:])
        assert call.command is command and isinstance(call.settings()[0], command.settings)
    listed = {name for names in PROGRAM.panels.values() for name in names}
    assert command.settings.model_fields.keys() <= {*listed, *command.arguments}


def test_a_toml_file_gives_settings_and_flags_override_it(tmp_path):
    (tmp_path / "study.toml").write_text("shots = [2, 4]\nbatch-size = 8\nepochs = 3\njson = true")
    arguments = ["study", "shards", "--config", str(tmp_path / "study.toml"), "--epochs", "1"]
    settings, as_json = PROGRAM.parse(arguments).settings()
    assert (settings.shots, settings.batch_size, settings.epochs, as_json) == ((2, 4), 8, 1, True)
