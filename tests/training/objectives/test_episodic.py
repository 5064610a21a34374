"""What each method is given to train on."""

from collections import Counter

import pytest
import torch

from primschema import Dataset, DatasetError
from primtrain import fomaml_loss, maml_loss, reptile_loss
from primtrain.data.episodes import Episodes
from primtrain.objectives.pretrain import word_loss
from primtrain.runs.experiment import Experiment
from primtrain.settings import RunSettings
from training.toy import (
    LISTS,
    draw_episodes,
    loaded_steps,
    pair_batcher,
    step_loss,
    world,
    write_dataset,
)

HIDDEN = {"support_modifier": (True, False), "support_noun": (False, True), "query": (True, True)}


def prepare(dataset, method, **flags):
    """An experiment on 5 episodes of 3 shots, 2 to a step, and its objective."""
    size = {"episodes": 5, "shots": 3, "meta_batch_size": 2, "width": 8, "heads": 2}
    run = Experiment(RunSettings(dataset=str(dataset), method=method, **size | flags))
    return run, run.phases()[-1].objective


def contents(*batches):
    """Each item, known by the noise in its first feature row, and what it hides."""
    return [
        (*features[0].tolist(), tuple(targets.tolist()))
        for batch in batches
        for features, targets in zip(batch.inputs.features, batch.inputs.targets, strict=True)
    ]


def stored(dataset, *lists):
    """The same for each of the first 5 episodes, straight from the dataset."""
    rows = {sample.items[0]["item_id"]: sample.features[0].tolist() for sample in world()["train"]}
    return [
        [(*rows[item], HIDDEN[name]) for name in lists for item in episode[name][:3]]
        for episode in Dataset(dataset).episodes().to_pylist()[:5]
    ]


def test_maml_sees_each_episode_once_an_epoch_in_a_fresh_order(toy_dataset):
    _, objective = prepare(toy_dataset, "maml")
    expected = zip(stored(toy_dataset, *LISTS[:2]), stored(toy_dataset, "query"), strict=True)
    steps = [loaded_steps(objective, epoch) for epoch in (0, 1)]
    assert [len(step) for step in steps[0]] == [2, 2, 1]
    assert objective.steps_per_epoch == 3
    first, second = (
        [(contents(support), contents(query)) for step in epoch for support, query in step]
        for epoch in steps
    )
    assert sorted(first) == sorted(second) == sorted(expected)
    assert first != second


def test_reptile_sees_the_support_sets_alone(toy_dataset):
    _, objective = prepare(toy_dataset, "reptile")
    seen = [contents(support) for step in loaded_steps(objective) for support in step]
    assert sorted(seen) == sorted(stored(toy_dataset, *LISTS[:2]))


def test_finetune_sees_the_very_same_items_and_masks_in_as_many_steps(toy_dataset):
    _, objective = prepare(toy_dataset, "finetune")
    steps, episodes = loaded_steps(objective), stored(toy_dataset, *LISTS)
    assert len(steps) == objective.steps_per_epoch == 3
    seen = Counter(item for step in steps for item in contents(*step))
    assert seen == Counter(item for episode in episodes for item in episode)
    assert sorted(contents(steps[0][0])) not in map(sorted, episodes)


def test_finetunes_parts_add_up_to_the_loss_of_one_batch(toy_dataset):
    run, objective = prepare(toy_dataset, "finetune", meta_batch_size=5)
    model, (step,) = run.initial_model().eval(), objective.steps(0, 1)
    whole = pair_batcher(toy_dataset)[0].batch_hiding(run.episodes.everything())
    torch.testing.assert_close(step_loss(objective, model, step), word_loss(model, whole))


@pytest.mark.parametrize(
    ("method", "function"),
    [("maml", maml_loss), ("fomaml", fomaml_loss), ("reptile", reptile_loss)],
)
def test_a_step_follows_the_mean_of_its_episodes_meta_gradients(toy_dataset, method, function):
    run, objective = prepare(toy_dataset, method, inner_steps=2, inner_learning_rate=0.3)
    model, step = run.initial_model().eval(), objective.steps(0, 1)[0]
    episodes = [[each] if method == "reptile" else each for each in loaded_steps(objective)[0]]
    mean = sum(function(model, word_loss, *s, inner_lr=0.3, inner_steps=2) for s in episodes) / 2
    found, expected = (
        torch.autograd.grad(loss, model.words.weight)
        for loss in (step_loss(objective, model, step), mean)
    )
    torch.testing.assert_close(found, expected)


def test_the_digest_is_of_the_ids_that_are_used(tmp_path):
    def digest(name, train, episodes, count, shots):
        dataset = Dataset(write_dataset(tmp_path / name, train, episodes=episodes))
        return Episodes.read(dataset, dataset.items("train")["item_id"], count, shots).digest

    train = world()["train"]
    episodes = draw_episodes(train)
    part = [episode | {name: episode[name][:2] for name in LISTS} for episode in episodes[:3]]
    assert digest("a", train, episodes, 3, 2) == digest("b", train[::-1], part, 3, 2)
    assert digest("a", train, episodes, 3, 2) != digest("c", train, episodes[1:], 3, 2)


@pytest.mark.parametrize("query", [["stranger"] * 4, []])
def test_episodes_that_are_short_or_not_of_train_are_refused(tmp_path, query):
    train = world()["train"]
    episodes = draw_episodes(train)
    episodes[2]["query"] = query
    with pytest.raises(DatasetError, match="primprep episodes"):
        prepare(write_dataset(tmp_path, train, episodes=episodes), "maml")
