import json
import re
import shutil

import av
import numpy as np
import pytest
import torch
from PIL import Image

from primprep.sample import write_sample
from primprep.sample.clip.examples import crop_examples, frame_examples, partial_phrases
from primprep.sample.clip.training import train_clip
from primprep.sources.vqa.clevr.boxes import object_box
from primprep.vision.clip import find_clip
from primprep.vision.regions import RegionRequest

COLOURS = ["red", "green", "blue", "yellow"]
SWATCHES = [(Image.new("RGB", (20, 30), name), [name, f"{name} thing"]) for name in COLOURS]
NOUN_PHRASE = re.compile(r"What \w+ is the ([a-z]+(?: [a-z]+){0,2})\?")


def load(folder):
    return find_clip(f"local-dir:{folder}", "fp32").load("cpu")


def top_regions(encoder, clevr, split):
    """For questions that name one solid: whether it is the top region, and the chance of that."""
    scenes = json.loads((clevr / f"scenes/CLEVR_{split}_scenes.json").read_text())["scenes"]
    asked = json.loads((clevr / f"questions/CLEVR_{split}_questions.json").read_text())
    crops = encoder.extract(
        [
            RegionRequest(
                (clevr / "images" / split / scene["image_filename"]).read_bytes(),
                1,
                np.float32([object_box(solid, scene) for solid in scene["objects"]]),
            )
            for scene in scenes
        ]
    )
    for question in asked["questions"]:
        if named := NOUN_PHRASE.fullmatch(question["question"]):
            index = question["image_index"]
            solids = scenes[index]["objects"]
            top = solids[(crops[index] @ encoder.embed_texts([named[1]])[0]).argmax()]
            yield (
                all(word in [*top.values(), "thing"] for word in named[1].split()),
                1 / len(solids),
            )


def top_frames(encoder, charades, split):
    """For each query: whether its top frame is in its moment, and the chance of that."""
    for name, video in json.loads((charades / f"{split}.json").read_text()).items():
        with av.open(charades / "videos" / f"{name}.mp4") as container:
            frames = list(container.decode(video=0))
        pictures = encoder.embed_pictures(frame.to_image() for frame in frames)
        tops = (pictures @ encoder.embed_texts(video["sentences"]).T).argmax(axis=0)
        for top, (start, end) in zip(tops, video["timestamps"], strict=True):
            yield start <= frames[top].time < end, (end - start) / video["duration"]


def test_the_trained_model_matches_pictures_to_their_phrases(tmp_path):
    train_clip(SWATCHES, tmp_path, steps=60)
    encoder = load(tmp_path)
    pictures = encoder.embed_pictures(picture for picture, _ in SWATCHES)
    assert (pictures @ encoder.embed_texts(COLOURS).T).argmax(axis=0).tolist() == [0, 1, 2, 3]
    unseen = encoder.embed_texts(["material", "size"])
    np.testing.assert_allclose(unseen[0], unseen[1], atol=1e-6)


def test_training_depends_on_its_seed_alone(tmp_path):
    def digest(name, seed):
        torch.rand(1)
        state = torch.get_rng_state()
        train_clip(SWATCHES, tmp_path / name, steps=3, seed=seed)
        assert torch.equal(state, torch.get_rng_state())
        return find_clip(f"local-dir:{tmp_path / name}", "fp32").record.weights_sha256

    assert digest("first", 0) == digest("again", 0) != digest("other", 1)


def test_examples_come_from_training_files_alone(tmp_path):
    write_sample(tmp_path, 8, 0, parts=["clip"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["charades", "clevr", "clip"]
    assert load(tmp_path / "clip").embed_texts(["red cube"]).shape == (1, 64)

    clevr, charades = tmp_path / "clevr", tmp_path / "charades"
    videos = json.loads((charades / "train.json").read_text())
    scenes = json.loads((clevr / "scenes/CLEVR_train_scenes.json").read_text())["scenes"]
    shutil.rmtree(clevr / "images/val")
    for path in (charades / "videos").iterdir():
        if path.stem not in videos:
            path.unlink()
    assert len(list(crop_examples(clevr))) == sum(len(scene["objects"]) for scene in scenes)
    queries = [query for video in videos.values() for query in video["sentences"]]
    assert [phrases[0] for _, phrases in frame_examples(charades)][::3] == queries


def test_phrases_name_any_of_the_attributes():
    solid = {"size": "large", "color": "red", "material": "metal", "shape": "cube"}
    phrases = set(partial_phrases(solid))
    assert {"red", "cube", "red thing", "big red shiny blocks"} <= phrases
    assert "" not in phrases


@pytest.mark.slow
def test_the_default_model_finds_held_out_objects_and_moments(tmp_path):
    write_sample(tmp_path, 800, 0, parts=["clip"])
    encoder = load(tmp_path / "clip")
    trials = {"val": list(top_regions(encoder, tmp_path / "clevr", "val"))}
    for split in ("test_trivial", "novel_composition", "novel_word"):
        trials[split] = list(top_frames(encoder, tmp_path / "charades", split))
    for split, outcomes in trials.items():
        found, chance = np.mean(outcomes, axis=0)
        print(f"{split}: {found:.1%} of {len(outcomes)}; chance {chance:.1%}")
        assert found > chance + 0.3
