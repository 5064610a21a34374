"""The help of both commands, and shell completion."""

import os
import re
import shlex
import subprocess
import sys

import pytest

import primprep.cli
import primtrain.cli

PROGRAMS = [primprep.cli.PROGRAM, primtrain.cli.PROGRAM]
COMMANDS = [
    pytest.param(program, command, id=f"{program.name} {command.name}")
    for program in PROGRAMS
    for command in program.commands
]


@pytest.mark.parametrize(("program", "command"), COMMANDS)
def test_the_help_has_examples_that_are_valid(program, command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    with pytest.raises(SystemExit):
        program.main([command.name, "--help"])
    shown = capsys.readouterr().out
    assert "=`" not in shown, "a keyword was not spelt as a flag"
    assert not re.search(r"<(bool|str|list|path)|\{[A-Z]+\}", shown), "a Python type is shown"
    assert command.examples
    for example in command.examples:
        assert example.split()[-1] in shown
        words = shlex.split(example)
        call = program.parse(words[words.index(command.name) :])
        assert isinstance(call.settings()[0], command.settings)


@pytest.mark.parametrize("line", ["primprep effects", "primtrain run"])
def test_the_help_imports_nothing_heavy(line):
    command = [sys.executable, "-X", "importtime", "-m", *line.split(), "--help"]
    timings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {timing.rpartition("|")[2].strip() for timing in timings.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "dask", "numpy", "pyarrow", "PIL"}


def test_a_shell_can_complete_a_flag():
    shell = {
        "_PRIMPREP_COMPLETE": "complete_bash",
        "COMP_WORDS": "primprep effects --sco",
        "COMP_CWORD": "2",
    }
    command = [sys.executable, "-m", "primprep"]
    completed = subprocess.run(command, env=os.environ | shell, capture_output=True, text=True)
    assert completed.stdout.split() == ["--scorer"]
