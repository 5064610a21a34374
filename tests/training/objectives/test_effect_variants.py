"""The trainer's effect losses: their warm-up, and the variants `official` and `replace`."""

import json

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from primtrain import EffectsObjective, map_loss
from primtrain.data.batcher import Epoch, Request
from primtrain.data.variant_masks import official_masks
from primtrain.data.vocabulary import MASK
from primtrain.models.moment_maps import iou
from primtrain.runs.experiment import Experiment
from primtrain.settings import RunSettings
from training.toy import read, write_dataset
from training.toy_effects import SMALL, similar_world, video

WEIGHTS = {"invariant_weight": 0.3, "ssl_weight": 5, "contrastive_weight": 0.7}


def first_batch(dataset, **settings):
    settings = {"method": "effects", "device": "cpu", "effect_warmup": 0} | settings
    run = Experiment(RunSettings(dataset, **settings))
    objective = run.phases()[0].objective
    batch = objective.load(Request(np.arange(48), Epoch(0, 0, with_masks=True)))
    return run.initial_model().eval(), objective, batch.to(torch.device("cpu"))


def inputs_of_samples(model, objective, batch):
    """The words and the features of the original, the invariant and the equivariant sample."""
    seen = []
    with model.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs)):
        objective.loss(model, batch)
    return seen[0].chunk(3), seen[1].chunk(3)


def test_the_trainers_loss_is_the_public_one(datasets):
    model, objective, batch = first_batch(datasets["tvg"], **WEIGHTS)
    public = EffectsObjective(model, map_loss, task="tvg", mask_token=MASK, **WEIGHTS)
    [loss] = objective.losses(epoch=0)
    expected = public(*batch.inputs, labels=batch.labels, masks=batch.masks)
    torch.testing.assert_close(loss(model, batch), expected)


def test_similarities_do_not_give_away_what_the_equivariant_sample_hides(tmp_path):
    model, objective, batch = first_batch(
        write_dataset(tmp_path, **similar_world(), task="tvg"), **WEIGHTS
    )
    _, (original, _, equivariant) = inputs_of_samples(model, objective, batch)
    of_words, clips = batch.masks.words.equivariant.any(1), batch.masks.visual.equivariant
    assert 0 < of_words.sum() < len(of_words)
    hidden = of_words[:, None] | clips
    assert torch.equal(equivariant[..., -1], original[..., -1].masked_fill(hidden, 0))
    assert torch.equal(equivariant[of_words, :, :-1], original[of_words, :, :-1])


def test_replace_puts_other_nouns_in_graded_amounts(tmp_path):
    text = "n0 n1 n2 n3 n4 n5 n6 n7 the the the"
    train = [video(str(n), np.eye(2), 2, (text, 0, 1)) for n in range(48)]
    dataset = write_dataset(tmp_path, train, task="tvg")
    model, objective, batch = first_batch(dataset, effect_variant="replace", **WEIGHTS)
    (original, _, equivariant), _ = inputs_of_samples(model, objective, batch)
    changed = equivariant != original
    assert set(changed.sum(1).tolist()) == {0, 2, 4, 6}
    assert not changed[:, 8:].any()
    assert torch.isin(equivariant[changed], original[0, :8]).all()
    assert torch.equal(batch.masks.u[changed.any(1)], changed.sum(1)[changed.any(1)] / 8)


def test_official_masks_are_fair_coins_over_the_codes_candidates():
    count, clips = 2000, [0.1, 0.9, 1, 1, 0.0, 0.7, 0.3]
    batch = {
        "item_id": list(map(str, range(count))),
        "word_effects": [[0, 1, 0.6]] * count,
        "visual_effects": [clips] * count,
        "moment_clips": [[2, 3]] * count,
    }
    words, visual, u = official_masks(batch, Epoch(0, 0, with_masks=True))
    # Half of the five outside clips rounds to two. Each sample takes one modality, by a coin too.
    for flags, shares in [
        (words.equivariant, [0, 0.25, 0.25]),
        (words.invariant, [0.25, 0, 0]),
        (visual.equivariant, [0, 0.25, 0.5, 0.5, 0, 0.25, 0]),
        (visual.invariant, [0, 0.25, 0, 0, 0, 0.25, 0]),
    ]:
        assert flags.float().mean(0).tolist() == pytest.approx(shares, rel=0.15)
    assert not (words.equivariant.any(1) & visual.equivariant.any(1)).any()
    of_words = words.equivariant.float() @ torch.tensor([0, 1, 0.6]) / 1.6
    torch.testing.assert_close(u, of_words + visual.equivariant.float() @ torch.tensor(clips) / 4)


def test_official_steps_twice_and_anchors_on_the_true_map(datasets):
    only_contrast = {"invariant_weight": 0, "ssl_weight": 0, "contrastive_weight": 1}
    model, objective, batch = first_batch(
        datasets["tvg"], effect_variant="official", **only_contrast
    )
    own, added = objective.losses(epoch=0)
    torch.testing.assert_close(own(model, batch), map_loss(model(*batch.inputs), batch.labels))
    words, features = inputs_of_samples(model, objective, batch)
    near, far = (model(words[n], features[n], batch.inputs[2])[0] for n in (1, 2))
    truth = iou(near.spans, batch.labels)
    near, far = (F.cosine_similarity(truth, cells.logits.sigmoid()) for cells in (near, far))
    torch.testing.assert_close(added(model, batch), F.softplus(far - near).mean())


@pytest.mark.parametrize(("variant", "updates"), [("official", 2), ("replace", 1)])
def test_a_variant_trains_on_a_stream(primtrain, datasets, tmp_path, monkeypatch, variant, updates):
    steps, step = [], torch.optim.AdamW.step
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda self: steps.append(step(self)))
    flags = ("--epochs=1", "--stream", "--effect-variant", variant, "--model=ms-2d-tan")
    primtrain("run", datasets["tvg"], "--out", tmp_path, *SMALL["tvg"], *flags)
    assert len(steps) == updates * read(tmp_path, "log.jsonl")["step"]


def test_the_warm_up_is_the_baseline_and_never_gives_the_checkpoint(primtrain, datasets, tmp_path):
    # So heavy a loss ruins the model, and the warm-up's epochs would win.
    ruinous = ("--effect-warmup=0.75", "--ssl-weight=1e4")
    logs = []
    for name, flags in {"baseline": ["--method=baseline"], "effects": ruinous}.items():
        run = tmp_path / name
        primtrain("run", datasets["tvg"], "--out", run, *SMALL["tvg"], "--epochs=8", *flags)
        events = map(json.loads, (run / "log.jsonl").read_text().splitlines())
        logs.append([event for event in events if event["event"] == "epoch"])
    baseline, effects = ([epoch["loss"] for epoch in log] for log in logs)
    assert effects[:6] == baseline[:6]
    assert effects[6] > baseline[6]
    scores = [epoch["val_mIoU"] for epoch in logs[1]]
    assert max(scores[:6]) >= max(scores[6:])
    assert read(run, "run.json")["outcome"]["epoch"] > 6


def test_the_official_variant_is_refused_for_questions(refusal, datasets):
    assert "is for grounding" in refusal("run", datasets["vqa"], "--effect-variant=official")
