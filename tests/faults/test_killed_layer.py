"""Adding a layer is killed outright, as a real process."""

import shutil
import sys

from faults.outcomes import all_end, content, leftovers, reach
from primprep.cli import main
from primschema import Dataset


def test_a_killed_layer_leaves_the_dataset_as_it_was_and_resumes(spawn, unbroken, world, tmp_path):
    out = shutil.copytree(unbroken(), tmp_path / "out")
    before = content(out)
    arguments = ["add", "images", out, "--source", world, "--image-size", 32]
    arguments += ["--workers", 1, "--cache", tmp_path / "cache"]
    process = spawn([sys.executable, "-m", "primprep", *arguments], cwd=tmp_path)
    reach(process, tmp_path, "cache/stored-images/*/*.json")
    process.kill()
    all_end(process)
    assert content(out) == before

    assert main(list(map(str, arguments))) == 0
    assert Dataset(out).layers == ["images"]
    assert main(["verify", str(out)]) == 0
    assert leftovers(tmp_path) == []
