import json
import os
import shlex
import sys

import pytest

from primprep.cli import main
from primprep.doctor import examination
from primprep.doctor.probes import PROBES, Probe

# Python imports this at start-up. It logs and refuses any use of the network or of a checkpoint.
WATCH = """
import sys

def watch(event, arguments):
    weights = event == "open" and str(arguments[0]).endswith((".safetensors", ".pt", ".pkl"))
    if weights or event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        with open({log!r}, "a") as log:
            print(event, arguments, file=log)
        raise OSError("not allowed here")

sys.addaudithook(watch)
"""


@pytest.fixture
def doctor(capsys, tmp_path, monkeypatch):
    """Run some probes with these modules in place of the installed ones, and with empty caches."""
    log = tmp_path / "network.log"
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    for variable in ("HF_HUB_CACHE", "XDG_CACHE_HOME", "STANZA_RESOURCES_DIR", "PRIMPREP_CACHE"):
        monkeypatch.setenv(variable, str(tmp_path / variable))

    def run(names, *flags, **modules):
        monkeypatch.setattr(examination, "PROBES", {name: PROBES[name] for name in names})
        for module, code in (modules | {"sitecustomize": WATCH.format(log=str(log))}).items():
            (tmp_path / f"{module}.py").write_text(code)
        assert main(["doctor", *flags]) == 0
        assert not log.exists(), log.read_text()
        printed = capsys.readouterr().out
        return json.loads(printed)["checks"] if flags else printed

    return run


def test_broken_packages_are_named_and_the_rest_still_checked(doctor):
    checks = doctor(
        ["cuda", "nltk", "spacy", "hdf5", "videos", "builtin"],
        "--json",
        torch="raise OSError('libcudart.so: cannot open shared object file')",
        nltk="raise SystemExit(3)",
        spacy="import os; print('half a line', end='', flush=True); os._exit(11)",
        h5py="print('noise'); import absent_module",
        av="import os, signal; os.kill(os.getpid(), signal.SIGKILL)",
    )
    assert [check["status"] for check in checks.values()] == [*["broken"] * 5, "ready"]
    assert "status -9" in checks["videos"]["detail"]
    assert checks["spacy"]["for"] == "--parser, --tagger"
    assert "libcudart.so" in checks["cuda"]["detail"]
    assert "status 11" in checks["spacy"]["detail"]
    assert checks["spacy"]["remedy"].endswith("pip install --force-reinstall spacy")


def test_weights_are_looked_for_on_disk_and_never_fetched(doctor, tmp_path):
    stand_ins = dict.fromkeys(["torch", "torchvision", "timm", "open_clip", "stanza"], "")
    repository = tmp_path / "HF_HUB_CACHE/models--timm--resnet50.a1_in1k"
    for name in ("refs/main", "snapshots/abc/config.json", "snapshots/abc/model.safetensors"):
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text("abc")
    checks = doctor(["timm", "clip", "stanza"], "--json", **stand_ins)
    assert [check["status"] for check in checks.values()] == ["ready", "download", "download"]
    assert str(tmp_path / "STANZA_RESOURCES_DIR") in checks["stanza"]["detail"]


def test_a_remedy_is_printed_whole_however_narrow_the_terminal(doctor, monkeypatch, tmp_path):
    monkeypatch.setenv("COLUMNS", "40")
    (tmp_path / "PRIMPREP_CACHE").write_text("a file")
    printed = doctor(["cache", "videos"], av="raise ImportError")
    assert f"  {shlex.quote(sys.executable)} -m pip install --force-reinstall av\n" in printed
    assert "export PRIMPREP_CACHE" in printed


def test_a_package_that_hangs_is_given_up_on(doctor, monkeypatch):
    monkeypatch.setattr(examination, "_TIMEOUT_SECONDS", 1)
    checks = doctor(["videos"], "--json", av="import time; time.sleep(600)")
    assert "had not ended" in checks["videos"]["detail"]


def test_an_absent_package_is_missing():
    diagnosis = Probe("`parser=`", {"absent_module.part": "absent-package"}).run()
    assert diagnosis.status == "missing"
    assert diagnosis.remedy.endswith("pip install absent-package")


@pytest.mark.slow
def test_this_installation(doctor):
    checks = doctor(PROBES, "--json")
    assert [check["detail"] for check in checks.values() if check["status"] == "broken"] == []
    assert all(checks[name]["status"] == "ready" for name in ("cpu", "builtin", "videos"))
    assert all(bool(check["remedy"]) != (check["status"] == "ready") for check in checks.values())
