"""`primtrain run --model clip`, on an untrained model of one layer."""

import shutil

import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional as F

import primtrain
from primschema import PrimError
from primtrain.clip.model import Clip
from primtrain.clip.tuning.captions import Caption, draw_negatives
from primtrain.clip.tuning.tuned_clip import TunedClip
from primtrain.loop.trainer import Trainer
from tiny_clip import tiny_clip_config, write_tiny_clip, write_transformers_clip
from training.loop.test_ranks import assert_alike, torchrun
from training.toy import weights
from training.toy_captions import COLOURS, NO_NEGATIVE, NO_PAIR, picture, write_captioned

BRIEFLY = {"batch_size": 8, "epochs": 3, "learning_rate": 3e-3, "precision": "fp32"}
TEXTS = ["a red ball", "a green cube and a red ball"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="module")
def dataset(model, tmp_path_factory):
    return write_captioned(tmp_path_factory.mktemp("shards") / "toy", model)


@pytest.fixture(scope="module")
def tuned(model, dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "tuned"
    return primtrain.train(dataset, model=model, out=out, **BRIEFLY | {"epochs": 20}, tuned_share=1)


@pytest.fixture
def texts_trained_on(monkeypatch):
    """The token rows that pass through the model in training, without their padding."""
    rows, encode = [], TunedClip.encode_texts

    def record(self, groups):
        rows.extend(tuple(row[row > 0].tolist()) for _, tokens in groups for row in tokens)
        return encode(self, groups)

    monkeypatch.setattr(TunedClip, "encode_texts", record)
    return rows


def tokens_of(model, texts):
    return {tuple(row[row > 0].tolist()) for row in Clip.load(model).loaded.tokenize(texts)}


def test_it_learns_and_zero_shot_compares_with_it(model, dataset, tuned, tmp_path):
    before = primtrain.zero_shot(dataset, model=model, out=tmp_path / "before")
    assert tuned.metrics["test"]["accuracy"] > 0.9
    assert {"test_seen", "test_novel", "test_retrieval"} <= tuned.metrics.keys()
    rows = primtrain.compare([before.path, tuned], split="test", out=tmp_path / "plot.png").rows
    assert rows[1]["difference"] > 0.2
    assert "accuracy" in repr(tuned)


def test_plain_open_clip_loads_the_result(model, tuned):
    import open_clip

    name = f"local-dir:{tuned.path / 'clip'}"
    plain = open_clip.create_model(name, require_pretrained=True).eval()
    assert type(plain) is open_clip.CLIP
    theirs = plain.encode_text(open_clip.get_tokenizer(name)(TEXTS), normalize=True)
    ours = F.normalize(tuned.load_model().encode_text(open_clip.get_tokenizer(name)(TEXTS)))
    assert torch.allclose(theirs, ours, atol=1e-5)
    assert not torch.allclose(theirs, Clip.load(model).embed_texts(TEXTS), atol=1e-2)


def test_the_result_scores_the_same_on_the_originals_embeddings(model, tuned, tmp_path):
    no_pictures = write_captioned(tmp_path / "toy", model, layers=["negatives"])
    folder = shutil.copytree(tuned.path / "clip", tmp_path / "moved")
    again = primtrain.zero_shot(no_pictures, model=f"clip:local-dir:{folder}", out=tmp_path / "a")
    assert again.metrics == tuned.metrics == primtrain.evaluate(tuned).metrics

    write_tiny_clip(folder, seed=1)  # The note of its origin is now about other weights.
    with pytest.raises(PrimError, match="neither pictures nor"):
        primtrain.zero_shot(no_pictures, model=f"clip:local-dir:{folder}", out=tmp_path / "b")


def test_the_result_is_a_blend_with_the_original(model, dataset, tmp_path):
    options = BRIEFLY | {"epochs": 1, "tuned_share": 0.25}
    run = primtrain.train(dataset, model=model, out=tmp_path / "run", **options)
    original = Clip.load(model).module.text.text_projection
    checkpoint = load_file(run.path / "model.safetensors")["text/text_projection"]
    blend = run.load_model().text.text_projection
    assert torch.allclose(blend, 0.25 * checkpoint + 0.75 * original, atol=1e-6)
    assert primtrain.evaluate(run).metrics == run.metrics


def test_its_predictions_score_the_same(dataset, tuned, tmp_path):
    predictions = primtrain.predict(tuned, split="test", out=tmp_path / "test.jsonl")
    scored = primtrain.score(dataset, predictions).metrics
    assert scored["test"]["accuracy"] == tuned.metrics["test"]["accuracy"]
    assert "val" not in scored


def test_the_control_sees_every_training_caption_and_nothing_else(
    model, dataset, tmp_path, texts_trained_on
):
    primtrain.train(dataset, model=model, method="contrastive", out=tmp_path / "run", **BRIEFLY)
    captions = [form.format(c) for form in ("A {} ball", NO_PAIR, NO_NEGATIVE) for c in COLOURS]
    assert set(texts_trained_on) == tokens_of(model, captions)
    assert len(texts_trained_on) == 24 * 3


def test_a_caption_with_no_negative_trains_beside_the_others(
    model, dataset, tmp_path, texts_trained_on
):
    options = BRIEFLY | {"negatives_per_caption": 2}
    primtrain.train(dataset, model=model, out=tmp_path / "run", **options)
    assert tokens_of(model, [NO_NEGATIVE.format(c) for c in COLOURS]) <= set(texts_trained_on)
    assert len(texts_trained_on) == 24 * (3 + 2 * 2)
    assert not tokens_of(model, [f"A {c} kite" for c in COLOURS]) & set(texts_trained_on)


def test_a_rare_kind_of_negative_is_drawn_more_often():
    caption = Caption("true", {"common": list("abcde"), "rare": ["z"]})

    def drawn(count, seed):
        return draw_negatives(caption, count, {"common": 300, "rare": 100}, seed)

    assert sum(drawn(1, seed) == ["z"] for seed in range(1000)) == pytest.approx(750, abs=50)
    assert all("z" in drawn(2, seed) for seed in range(20))
    assert sorted(drawn(9, 0)) == list("abcdez")


def test_only_the_top_layers_train(tmp_path):
    config = tiny_clip_config()
    for tower in ("text_cfg", "vision_cfg"):
        config["model_cfg"][tower]["layers"] = 3
    clip = Clip.load(write_tiny_clip(tmp_path, config))
    tops = ("transformer.resblocks.1.", "transformer.resblocks.2.", "ln_final", "ln_post")
    expected = {
        name.replace(".", "/")
        for name, _ in clip.module.named_parameters()
        if name.partition(".")[2].startswith((*tops, "text_projection", "proj"))
    }
    assert TunedClip(clip, both_towers=True, layers=2).state_dict().keys() == expected


def test_both_towers_train_on_the_pictures(model, dataset, tmp_path):
    run = primtrain.train(dataset, model=model, towers="both", out=tmp_path / "run", **BRIEFLY)
    spec, red = f"clip:local-dir:{run.path / 'clip'}", [picture("test-red-0")]
    before, after = (Clip.load(each).embed_images(red) for each in (model, spec))
    assert not torch.allclose(before, after, atol=1e-2)
    # The stored embeddings are of the old tower.
    assert primtrain.zero_shot(dataset, model=spec, out=tmp_path / "again").metrics == run.metrics


@pytest.mark.parametrize("kind", ["clip", "siglip"])
def test_a_transformers_model_stays_in_its_layout(dataset, tmp_path, kind):
    from transformers import AutoModel

    model = write_transformers_clip(tmp_path / "model", kind)
    run = primtrain.train(dataset, model=model, out=tmp_path / "run", **BRIEFLY | {"epochs": 1})
    before, after = (
        AutoModel.from_pretrained(folder).state_dict()
        for folder in (tmp_path / "model", run.path / "clip")
    )
    changed = {name.partition(".")[0] for name in before if not before[name].equal(after[name])}
    assert "text_model" in changed <= {"text_model", "text_projection"}
    assert len(load_file(run.path / "model.safetensors")) < len(before)


def test_an_interrupted_run_resumes_to_the_same_model(model, dataset, tmp_path, monkeypatch):
    options = BRIEFLY | {"model": model, "snapshot_seconds": 0, "epochs": 2}
    whole, take_step = primtrain.train(dataset, out=tmp_path / "a", **options), Trainer._train_step

    def stop(trainer, parts):
        if trainer._progress.steps == 4:
            raise KeyboardInterrupt
        take_step(trainer, parts)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_train_step", stop)
        primtrain.train(dataset, out=tmp_path / "b", **options)
    resumed = primtrain.train(dataset, out=tmp_path / "b", **options)
    assert weights(resumed.path) == weights(whole.path)
    assert [line["loss"] for line in resumed.history()] == [e["loss"] for e in whole.history()]


def test_with_no_negatives_it_is_chosen_by_retrieval(model, tmp_path):
    plain = write_captioned(tmp_path / "toy", model, layers=[])
    run = primtrain.train(plain, model=model, out=tmp_path / "run", **BRIEFLY | {"epochs": 1})
    assert run.settings["method"] == "contrastive"
    assert "val_text_to_image_R@1" in run.history()[0]
    assert run.metrics.keys() == {"val_retrieval", "test_retrieval"}
    assert "text_to_image_R@1" in repr(run)


def test_negatives_train_though_none_is_for_evaluation(model, tmp_path, capsys):
    small = write_captioned(tmp_path / "toy", model, layers=["negatives"], balanced=False)
    run = primtrain.train(small, model=model, out=tmp_path / "run", **BRIEFLY | {"epochs": 1})
    assert run.settings["method"] == "negatives"
    assert "too few to balance" in capsys.readouterr().err
    before = primtrain.zero_shot(small, model=model, out=tmp_path / "before")
    assert run.metrics.keys() == before.metrics.keys() == {"val_retrieval", "test_retrieval"}


def test_overwriting_a_run_removes_its_model(dataset, tuned, tmp_path):
    out = shutil.copytree(tuned, tmp_path / "run")
    primtrain.train(dataset, out=out, overwrite=True, epochs=1, width=8, correction=False)
    assert not (out / "clip").exists()


def test_refusals(model, dataset, datasets, tuned, refusal, tmp_path):
    plain = write_captioned(tmp_path / "toy", model, layers=[])
    other, own = write_tiny_clip(tmp_path / "other", seed=1), f"clip:local-dir:{tuned.path}/clip"

    def refused(dataset, model, *flags):
        return refusal("run", dataset, "--model", model, "--out", tmp_path / "run", *flags)

    assert "its features are those of clip:toy" in refused(plain, other)
    assert "primprep add images" in refused(plain, model, "--towers", "both")
    assert "primprep add negatives" in refused(plain, model, "--method", "negatives")
    assert "choose from negatives, contrastive" in refused(dataset, model, "--method", "maml")
    assert own in refused(dataset, model, "--init", tuned.path)
    assert "captioned images" in refused(datasets["vqa"], model)
    assert "holds the model" in refused(dataset, own, "--out", tuned.path, "--overwrite")
    assert not (tmp_path / "run").exists()
    assert "differ from those" in refusal("eval", tuned.path, "--dataset", changed(dataset, other))
    assert "sensitivity" in refusal("eval", tuned.path, "--sensitivity")


def changed(dataset, model):
    return write_captioned(dataset.with_name("changed"), model)


@pytest.mark.slow
def test_a_sweep_chooses_on_val_and_then_scores_the_test(model, dataset, tmp_path):
    options = BRIEFLY | {"model": model, "out": tmp_path, "jobs": 1, "negative_weight": 2}
    options["vary"] = "method=contrastive,negatives"
    first = primtrain.sweep(dataset, validation_only=True, **options)
    (run,) = first.runs["method=negatives"]
    assert not first.failures and all(group.startswith("val") for group in run.metrics)
    written = (run.path / "model.safetensors").stat().st_mtime_ns
    (run,) = primtrain.sweep(dataset, **options).runs["method=negatives"]
    assert "test" in run.metrics and (run.path / "model.safetensors").stat().st_mtime_ns == written


@pytest.mark.slow
def test_two_ranks_share_their_captions_and_train_as_one(model, dataset, tmp_path):
    options = BRIEFLY | {"model": model, "towers": "both", "batch_size": 7, "learning_rate": 1e-3}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    primtrain.train(dataset, out=tmp_path / "one", device="cpu", **options)
    ended = torchrun(2, ["run", dataset, "--out", tmp_path / "two", "--device=cpu", *flags])
    assert ended.stderr.count("statuses [0]") == 2, ended.stderr
    assert_alike(tmp_path / "one", tmp_path / "two")
