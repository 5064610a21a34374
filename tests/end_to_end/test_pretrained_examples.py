"""The examples on DistilBERT and on pixels, with tiny models of the same layouts."""

import runpy

import pytest
import torch

import primtrain
from pretrained_examples import EXAMPLES, build_questions, run_example
from primschema import Dataset, draw_masks
from tiny_tokenizers import write_tiny_distilbert
from training.masking.texts import alone, spelt

pytestmark = pytest.mark.filterwarnings("ignore:.*pin_memory")


@pytest.fixture(scope="module")
def questions(tmp_path_factory, regions, scheduler):
    return build_questions(tmp_path_factory.mktemp("questions"), regions, scheduler, count=12)


@pytest.fixture(scope="module")
def distilbert(tmp_path_factory, questions):
    texts = Dataset(questions).items("train")["text"].to_pylist()
    return write_tiny_distilbert(tmp_path_factory.mktemp("distilbert"), texts)


@pytest.fixture
def example(monkeypatch, capsys, tmp_path, questions):
    monkeypatch.chdir(tmp_path)
    return lambda name, *more: run_example(
        name, questions, *more, monkeypatch=monkeypatch, capsys=capsys
    )


def test_the_trainer_learns_with_effects(example, distilbert):
    printed, losses = example("with_transformers.py", distilbert, 8)
    assert len(losses) == 8
    assert losses[-1] < losses[0]
    assert 0 <= float(printed.split("val accuracy")[1]) <= 1


def test_each_epoch_of_the_trainer_has_its_own_masks_also_when_it_resumes(
    questions, distilbert, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    make_trainer = runpy.run_path(str(EXAMPLES / "with_transformers.py"))["make_trainer"]

    def train(resume=None):
        """The ids that the model gets in each step, as [samples, items, pieces]."""
        trainer, steps = make_trainer(questions, distilbert, 3), []
        trainer.args.save_steps = len(trainer.get_train_dataloader()) + 1
        trainer.model.register_forward_pre_hook(lambda _, inputs: steps.append(inputs[0].chunk(3)))
        trainer.train(resume_from_checkpoint=resume)
        return trainer, steps

    trainer, steps = train()
    tokenizer, items = trainer.processing_class, trainer.train_dataset
    sampler = primtrain.ShardSampler(items, 16, seed=trainer.args.seed)
    visits = [batch for _ in range(3) for batch in sampler]
    hidden_words = {}
    for (original, _, equivariant), batch in zip(steps, visits, strict=True):
        for ids, masked, (row, seed, epoch) in zip(original, equivariant, batch, strict=True):
            item = items[row]
            columns = ([item[name]] for name in ("item_id", "word_effects", "visual_effects"))
            flags = draw_masks(*columns, seed=seed, epoch=epoch).words.equivariant[0]
            found = spelt(tokenizer, ids[masked == tokenizer.mask_token_id])
            words = [word for word, flag in zip(item["words"], flags, strict=True) if flag]
            assert found == alone(tokenizer, words)
            hidden_words.setdefault(row, set()).add(found)
    assert sum(len(each) > 1 for each in hidden_words.values()) > 0.6 * len(items)

    done = trainer.args.save_steps
    assert len(sampler) < done < 2 * len(sampler)  # In the middle of the second epoch.
    torch.testing.assert_close(train(f"runs/distilbert/checkpoint-{done}")[1], steps[done:])


def test_a_model_on_pixels_learns_with_effects(example, regions, monkeypatch):
    shares, convert = [], primtrain.regions_to_pixels

    def recorded(*arguments):
        masks = convert(*arguments)
        shares.append(masks.visual.equivariant.float().mean())
        return masks

    monkeypatch.setattr(primtrain, "regions_to_pixels", recorded)
    _, losses = example("on_pixels.py", regions.removeprefix("timm:"), 4)
    assert len(losses) == 4
    assert losses[-1] < losses[0]
    assert 0.005 < torch.stack(shares).mean() < 0.25
