"""A program written against a release keeps working."""

from pathlib import Path

import pytest

import primprep.cli
import primtrain.cli
from release.surface import facts

RELEASES = sorted(Path(__file__).parent.glob("*.txt"))
MAINS = [primprep.cli.main, primtrain.cli.main]


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_released_flag_key_name_and_argument_is_still_offered(release):
    released = release.read_text().splitlines()
    assert released
    offered = set(facts())
    assert [fact for fact in released if fact not in offered] == []


@pytest.mark.parametrize("main", MAINS)
@pytest.mark.parametrize(
    ("arguments", "code"),
    [(["--help"], 0), (["-h"], 0), (["--version"], 0), ([], 2), (["nothing"], 2)],
)
def test_help_exits_with_0_and_wrong_usage_with_2(main, arguments, code):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert stopped.value.code == code


@pytest.mark.parametrize(
    ("main", "arguments"),
    [
        (primprep.cli.main, ["build"]),
        (primprep.cli.main, ["build", "compcoco", "--device", "abacus"]),
        (primprep.cli.main, ["build", "compcoco", "--sour", "coco"]),
        (primtrain.cli.main, ["run", "shards", "--epochs"]),
        (primprep.cli.main, ["build", "compcoco", "--out", "--dry-run"]),
    ],
)
def test_a_command_that_is_used_wrongly_exits_with_2(main, arguments):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert stopped.value.code == 2


@pytest.mark.parametrize(
    ("main", "arguments"),
    [
        (primprep.cli.main, ["verify", "absent"]),
        (primprep.cli.main, ["build", "compcoco", "--seed", "many"]),
        (primprep.cli.main, ["effects"]),
        (primtrain.cli.main, ["run", "absent"]),
        (primtrain.cli.main, ["run", "absent", "--epochs", "-1"]),
    ],
)
def test_a_failure_returns_1_with_one_message(main, arguments, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 1
    [message] = capsys.readouterr().err.splitlines()
    assert ": error: " in message
