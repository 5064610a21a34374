"""Training steps: a forward and a backward pass, with no dropout, so that the sides can agree."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from primschema import draw_masks
from primtrain import EffectsObjective, maml_loss, map_loss
from primtrain.data.batcher import Request
from primtrain.data.masks import (
    EFFECT_COLUMNS,
    PAIR_MASKS,
    draw_effect_masks,
    mask_rates,
)
from primtrain.data.pair_batches import PairBatch, PairRequest
from primtrain.data.vocabulary import MASK
from primtrain.masking.batch_masks import BatchMasks, Hidden
from primtrain.objectives.pretrain import word_loss
from primtrain.objectives.replay import CudaCapture
from primtrain.objectives.replayed_episodes import ReplayedEpisodes
from primtrain.runs.experiment import Experiment
from primtrain.settings import RunSettings

from . import naive_glt, naive_tan
from .bench import Bench
from .loading import one_item_an_image
from .models import random_resnet
from .timing import Row, Way, require

_SHOTS, _INNER_RATE = 32, 0.01
_NAIVE = {"2d-tan": naive_tan.tan, "ms-2d-tan": naive_tan.ms_tan, "glt": naive_glt.glt}
_OWN_LOSSES = {"vqa": F.cross_entropy, "tvg": map_loss}


def _experiment(bench: Bench, dataset: Path, **flags: Any) -> Experiment:
    usual = {"dataset": str(dataset), "device": bench.device, "precision": "fp32", "dropout": 0}
    return Experiment(RunSettings(**usual, **flags))


def _sides(model: nn.Module, *losses: Callable[[], Tensor]) -> list[Callable[..., Any]]:
    """A step for each loss, and their agreement: in float64, where rounding flips no ReLU."""

    def step(loss_of: Callable[[], Tensor]) -> Tensor:
        model.zero_grad()
        (loss := loss_of()).backward()
        return loss.detach()

    def gradient(loss_of: Callable[[], Tensor]) -> Tensor:
        step(loss_of)
        return torch.cat([w.grad.flatten() for w in model.parameters() if w.grad is not None])

    def agreement(expected_loss: Tensor, loss: Tensor) -> str:
        require(loss.isclose(expected_loss, rtol=1e-3), f"losses {expected_loss} and {loss}")
        model.double()
        expected, found = map(gradient, losses)
        error = (found - expected).norm() / expected.norm()
        return require(error < 1e-4, f"gradients within {error:.0e}")

    return [*(partial(step, loss_of) for loss_of in losses), agreement]


def maml(bench: Bench) -> Iterator[Row]:
    import higher

    profile = "paper" if bench.on_gpu else "default"
    run = _experiment(bench, one_item_an_image(bench), method="pretrain", profile=profile)
    model, batcher = (
        run.initial_model(),
        run.task.batcher(run.benchmark, run.benchmark.train, run.config),
    )
    rows, hidden = np.arange(3 * _SHOTS), PAIR_MASKS.repeat(_SHOTS, 0)
    support, query = (
        batcher.batch_hiding(PairRequest(rows[part], hidden[part])).to(run.hardware.device)
        for part in (slice(2 * _SHOTS), slice(2 * _SHOTS, None))
    )
    inner = torch.optim.SGD(model.parameters(), _INNER_RATE)

    def with_higher() -> Tensor:
        with higher.innerloop_ctx(model, inner, copy_initial_weights=False) as (learner, descent):
            with sdpa_kernel(SDPBackend.MATH):
                descent.step(word_loss(learner, support))
            return word_loss(learner, query)

    def eager(model: nn.Module, support: PairBatch, query: PairBatch) -> Tensor:
        return maml_loss(model, word_loss, support, query, inner_lr=_INNER_RATE)

    @cache  # The check of agreement changes the weights' type, which needs another graph.
    def step_in(dtype: torch.dtype) -> Callable[..., Tensor]:
        if bench.on_gpu:
            return ReplayedEpisodes(model, eager, CudaCapture())
        return partial(eager, model)

    def ours() -> Tensor:
        return step_in(next(model.parameters()).dtype)(support, query)

    baseline, *way = _sides(model, with_higher, ours)
    ways = [Way("MAML step, VL-BERT", *way, bench.target("1x", "3x"))]
    yield Row(baseline, ways, 1, "episode", brief=True)


def steps(bench: Bench) -> Iterator[Row]:
    resnet = "--regions", f"timm:local-dir:{random_resnet(bench, 'resnet18')}"
    features = bench.real("charades-clip-features.npz")
    inputs = ("--features", features, "--skip-missing") if features else resnet
    charades = bench.corpus("charades-cg", "charades")
    videos = bench.build(
        "effects", "--task", "tvg", "--source", charades, "--scorer", "moment", *inputs
    )
    clevr = "--source", bench.corpus("clevr-mini", "clevr"), "--skip-missing"
    questions = bench.build("effects", "--task", "vqa", *clevr, "--scorer", "labels", *resnet)
    for model, dataset, target in [
        ("2d-tan", videos, "1x"),
        ("ms-2d-tan", videos, "1x"),
        ("glt", questions, "5x"),
    ]:
        yield _step(bench, f"Step, {model}", bench.target(target, "3x"), dataset, model=model)
        if bench.miniature:
            continue
        # A CPU cannot take the papers' widths, but their maps, kernels and depths it can.
        narrower = {} if bench.on_gpu else {"width": 32 if "tan" in model else 96, "batch_size": 16}
        flags = {"model": model, "profile": "paper", "initialisation": "balanced"} | narrower
        if model == "glt":
            del flags["initialisation"]
        yield _step(bench, "  in the paper's shape", bench.target("", "3x"), dataset, **flags)


def _step(bench: Bench, work: str, target: str, dataset: Path, **flags: Any) -> Row:
    run = _experiment(bench, dataset, method="effects", **flags)
    task, train, model = run.task.format.name, run.benchmark.train, run.initial_model()
    objective, rates = run.phases()[0].objective, mask_rates(run.benchmark.dataset)
    rows = objective.steps(epoch=0, ranks=1)[0][0].request.rows
    batch = objective.load(Request(rows)).to(run.hardware.device)
    columns = {"item_id", *EFFECT_COLUMNS, "moment_clips"} & set(train.column_names)
    stored = train.select(sorted(columns)).take(rows).to_pylist()
    naive = EffectsObjective(
        lambda *inputs: _NAIVE[flags["model"]](model, *inputs),
        _OWN_LOSSES[task],
        task=task,
        mask_token=MASK,
        in_turn=True,
    )

    def inputs() -> list[Tensor]:
        words, features, *others = batch.inputs
        return [words, features.to(next(model.parameters()).dtype), *others]

    def naive_step() -> Tensor:
        return naive(*inputs(), labels=batch.labels, masks=_masks_one_by_one(stored))

    def ours() -> Tensor:
        masks = draw_effect_masks(stored, 0, 0, rates)
        return objective.loss(model, batch._replace(inputs=inputs(), masks=masks))

    baseline, *way = _sides(model, naive_step, ours)
    ways = [Way(work, *way, target)]
    if bench.on_gpu or bench.miniature:
        in_bf16, *_ = _sides(model, torch.autocast(bench.device, torch.bfloat16)(ours))
        ways.append(Way("    in bf16", in_bf16, _near_losses))
    return Row(baseline, ways, len(rows), "items", brief=True)


def _near_losses(expected: Tensor, found: Tensor) -> str:
    error = (found / expected - 1).abs()
    return require(error < 0.02, f"losses within {error:.0e}")


def _masks_one_by_one(items: list[dict[str, Any]]) -> BatchMasks:
    drawn = [
        draw_masks(
            *([item[name]] for name in ("item_id", *EFFECT_COLUMNS)),
            moment_clips=[item.get("moment_clips", [])],
            seed=0,
            epoch=0,
        )
        for item in items
    ]

    def stacked(modality: str, sample: str) -> Tensor:
        rows = [torch.from_numpy(getattr(getattr(masks, modality), sample)[0]) for masks in drawn]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)

    words, visual = (
        Hidden(*(stacked(modality, sample) for sample in Hidden._fields))
        for modality in ("words", "visual")
    )
    return BatchMasks(words, visual, torch.tensor([masks.u[0] for masks in drawn]))
