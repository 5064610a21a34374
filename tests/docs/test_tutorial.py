"""The tutorial's notebook runs in a real kernel, with no network."""

import nbformat
from nbclient import NotebookClient

from manual import ROOT
from primtrain import Run


def test_the_notebook_goes_from_nothing_to_a_figure(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    def outputs(code):
        (cell,) = (c for c in notebook.cells if c.cell_type == "code" and code in c.source)
        return cell.outputs

    assert "equivariant" in outputs("dataset.show")[-1].data["text/html"]
    assert "No leak" in outputs("audit_dataset")[-1].data["text/plain"]
    rebuild = "".join(
        output.get("text") or output.data["text/plain"] for output in outputs("gentler")
    )
    assert "frame-embeddings: reused" in rebuild
    assert "image/png" in outputs("Image(")[-1].data
    scores = Run(tmp_path / "playground/runs/baseline-0").metrics["test_pooled"]
    assert scores["R1@0.5"] > scores["baseline_R1@0.5"]
