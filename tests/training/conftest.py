import pytest

from primtrain.cli import main
from training.toy import TINY_MODEL, draw_episodes, world, write_dataset
from training.toy_effects import SMALL, question_world, video_world


@pytest.fixture(scope="session")
def toy_dataset(tmp_path_factory):
    root, splits = tmp_path_factory.mktemp("shards") / "toy", world()
    return write_dataset(root, **splits, episodes=draw_episodes(splits["train"]))


@pytest.fixture(scope="session")
def toy_run(toy_dataset, tmp_path_factory):
    """A finished run that has learnt the toy world. Copy it before changing it."""
    out = tmp_path_factory.mktemp("runs") / "toy"
    flags = [*TINY_MODEL, "--learning-rate", "0.005"]
    assert main(["run", str(toy_dataset), "--out", str(out), *flags]) == 0
    return out


@pytest.fixture
def primtrain(capsys):
    """Run a command that must succeed, and return what it printed."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed

    return run


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail with one message and no result, and return the message."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert (status, out) == (1, "")
        assert "Traceback" not in err
        message = err.splitlines()[-1]
        assert message.startswith("primtrain: error: ")
        return message

    return run


@pytest.fixture(scope="session")
def datasets(toy_dataset, tmp_path_factory):
    """A small dataset of each task."""
    root = tmp_path_factory.mktemp("effects")
    return {
        "compositions": toy_dataset,
        "vqa": write_dataset(root / "vqa", **question_world(), task="vqa"),
        "tvg": write_dataset(root / "tvg", **video_world(), task="tvg"),
    }


@pytest.fixture(scope="session")
def runs(datasets, toy_run, tmp_path_factory):
    """A finished default run on each. Copy one before changing it."""
    root = tmp_path_factory.mktemp("effect-runs")
    for task, flags in SMALL.items():
        assert main(["run", str(datasets[task]), "--out", str(root / task), *flags]) == 0
    return {"compositions": toy_run} | {task: root / task for task in SMALL}
