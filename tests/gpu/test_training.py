import json
from copy import deepcopy

import pytest
import torch

from primtrain.cli import main
from primtrain.runs.experiment import Experiment
from primtrain.settings import RunSettings
from training.toy import TINY_MODEL, draw_episodes, read, world, write_dataset
from training.toy_effects import SMALL, question_world, video_world

pytestmark = pytest.mark.gpu

TASKS = {"vlbert": "compositions", "lxmert": "compositions", "glt": "vqa"}
TASKS |= {"2d-tan": "tvg", "ms-2d-tan": "tvg", "span-conv": "tvg"}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    root, pairs = tmp_path_factory.mktemp("datasets"), world()
    return {
        "compositions": write_dataset(root / "c", **pairs, episodes=draw_episodes(pairs["train"])),
        "vqa": write_dataset(root / "vqa", **question_world(), task="vqa"),
        "tvg": write_dataset(root / "tvg", **video_world(), task="tvg"),
    }


@pytest.fixture
def compare_steps(datasets, device, full_size):
    """The first step of a run's last phase, with no dropout, beside the CPU's in fp32."""

    def compare(model, precision, **flags):
        flags |= {"profile": "paper", "batch_size": 8} if full_size else {}
        flags |= {"initialisation": "balanced"} if "tan" in model else {}
        flags |= {"dataset": str(datasets[TASKS[model]]), "model": model, "dropout": 0}
        run = Experiment(RunSettings(device=device, precision=precision, **flags))
        phase = run.phases()[-1]
        batch = phase.objective.load(phase.objective.steps(0, 1)[0][0].request)
        on_device = run.initial_model()
        on_cpu = deepcopy(on_device).cpu()

        (expected := phase.objective.loss(on_cpu, batch.to(torch.device("cpu")))).backward()
        with phase.hardware.autocast():
            loss = phase.objective.loss(on_device, batch.to(run.hardware.device))
        loss.backward()
        return loss.item() / expected.item(), gradient(on_device), gradient(on_cpu)

    return compare


def gradient(model):
    return torch.cat([w.grad.flatten().cpu() for w in model.parameters() if w.grad is not None])


def first_phase(model):
    return {"method": "pretrain" if TASKS[model] == "compositions" else "effects"}


def assert_equal_steps(loss_ratio, found, expected):
    assert loss_ratio == pytest.approx(1, abs=1e-5)
    # Rounding flips a few ReLUs and maxima.
    assert (found - expected).norm() < 2e-3 * expected.norm()


@pytest.mark.parametrize("model", TASKS)
def test_a_step_in_fp32(compare_steps, model):
    assert_equal_steps(*compare_steps(model, "fp32", **first_phase(model)))


@pytest.mark.parametrize("model", TASKS)
def test_a_step_in_bf16(compare_steps, model):
    loss_ratio, found, expected = compare_steps(model, "bf16", **first_phase(model))
    assert loss_ratio == pytest.approx(1, abs=0.02)
    assert not torch.equal(found, expected)
    assert torch.cosine_similarity(found.double(), expected.double(), dim=0) > 0.98


@pytest.mark.parametrize("method", ["maml", "fomaml", "reptile"])
@pytest.mark.parametrize("model", ["vlbert", "lxmert"])
def test_a_meta_step_is_in_fp32_whatever_the_run_is(compare_steps, model, method):
    assert_equal_steps(*compare_steps(model, "bf16", method=method))


def test_a_run_from_cuda_graphs_is_the_eager_run(datasets, device, tmp_path):
    def scores(name, *flags):
        flags = ["--method", "maml", "--dropout", "0", "--epochs", "1", "--device", device, *flags]
        out = ["--out", str(tmp_path / name)]
        assert main(["run", str(datasets["compositions"]), *TINY_MODEL, *flags, *out]) == 0
        return read(tmp_path / name, "metrics.json")["val"]["cross_entropy"]

    assert scores("graphs") == pytest.approx(scores("eager", "--no-cuda-graph"), rel=0.01)


@pytest.mark.parametrize(
    ("task", "flags", "split", "measure"),
    [
        ("compositions", (*TINY_MODEL, "--learning-rate", "0.005"), "test_seen", "accuracy"),
        ("vqa", SMALL["vqa"], "test", "accuracy"),
        ("tvg", SMALL["tvg"], "test", "R1@0.5"),
    ],
    ids=["compositions", "vqa", "tvg"],
)
def test_a_run_learns_and_scores_alike_on_the_cpu(
    datasets, device, tmp_path, capsys, task, flags, split, measure
):
    run = str(tmp_path / "run")
    assert main(["run", str(datasets[task]), "--out", run, *flags, "--device", device]) == 0
    assert read(tmp_path / "run", "run.json")["environment"]["device"] == device
    scores = read(tmp_path / "run", "metrics.json")[split]
    assert scores[measure] > scores[f"baseline_{measure}"] + 0.2

    capsys.readouterr()
    assert main(["eval", run, "--device", "cpu", "--json"]) == 0
    again = json.loads(capsys.readouterr().out)[split]
    assert again[measure] == pytest.approx(scores[measure], abs=0.03)
