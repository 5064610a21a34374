"""Parts from a script and from a notebook, on real worker processes."""

import multiprocessing
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import nbformat
from distributed import Client
from nbclient import NotebookClient

from pipeline.parts.results import items

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/own_parts.py"

PARTS = """
import functools, os, primprep, torch

@functools.cache
def scale():
    return 2

class Sizes(torch.utils.data.Dataset):
    def __init__(self, pictures):
        self.pictures = pictures
    def __len__(self):
        return len(self.pictures)
    def __getitem__(self, index):
        return torch.tensor([self.pictures[index].width * scale()])

def model(pictures):
    return torch.cat(list(torch.utils.data.DataLoader(Sizes(pictures), 64, num_workers=1)))

def broken(record):
    return record["no such key"]
"""
BUILD = """
os.environ.pop("MKL_NUM_THREADS", None)
options = dict(source={source!r}, regions=model, boxes="none", workers=2, device="cpu")
dataset = primprep.build_compositions("compcoco", **options)
item = dataset.items("train").to_pylist()[0]
assert dataset.features(item)[0, 0] == 2 * item["width"]
assert "MKL_NUM_THREADS" not in os.environ
print("computed", sum(stage.computed_partitions for stage in dataset.stages))
"""
FAIL = """
try:
    primprep.build_compositions("compcoco", filter="__main__:broken", **options)
except Exception as error:
    print(type(error).__name__, error)
"""


def run_notebook(*cells):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=300).execute()
    return ["".join(out.get("text", "") for out in cell.outputs) for cell in notebook.cells]


def test_a_notebooks_parts_run_a_data_loader_and_are_reused_after_a_restart(folder, coco):
    build = BUILD.format(source=str(coco))
    _, built, failed = run_notebook(PARTS, build, FAIL)
    assert re.search("computed [1-9]", built)
    assert "UserCodeError The filter __main__:broken failed" in failed
    assert 'return record["no such key"]' in failed and "'media_id'" in failed
    assert "computed 0" in run_notebook("# Another cell comes first.", PARTS, build)[-1]


def test_the_example_is_short_and_reruns_only_what_is_edited(folder, coco):
    def run(source):
        (folder / "script.py").write_text(source)
        result = subprocess.run([sys.executable, "script.py", coco], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        assert result.stdout.count("brightness") == 2  # No worker ran the script again.
        return set(re.findall(r"^(\S+): ran ", result.stderr, re.M))

    def edited(source, old, new):
        assert source.count(old) == 1
        return source.replace(old, new)

    source = EXAMPLE.read_text()
    assert len(source.splitlines()) < 60 and "__main__" not in source
    source = edited(source, "    filter=keep,", "    filter=keep, workers=2,")
    assert run(source) >= {"filter", "crop-embeddings", "stage-colour"}
    assert run(f"# A comment.\n{source}") == set()
    source = edited(source.replace("workers=2", "workers=1"), "BINS = 8", "BINS = 4")
    assert run(source) == {"crop-embeddings"}
    source = edited(source, "/ 255", "/ 256")
    assert run(source) == {"stage-colour"}
    assert run(edited(source, "<= MOST_WORDS", "< MOST_WORDS + 1")) == {"filter"}


def test_a_users_client_runs_parts_that_start_processes_and_is_left_open(build):
    def in_a_child(record):
        child = multiprocessing.Process(target=lambda: None)
        if record["text_id"].endswith("00"):
            child.start()
            child.join()
        return {"worker": os.getpid(), "status": child.exitcode}

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    # Dask sets the workers' variables in this process too.
    with patch.dict(os.environ), Client(n_workers=1, set_as_default=False, **loopback) as client:
        dataset = build(client=client, scheduler=None, stages=[in_a_child], holdout=1)
        worker = client.submit(os.getpid).result()
    found = {(item["worker"], item["status"]) for item in items(dataset)}
    assert found == {(worker, 0), (worker, None)}
