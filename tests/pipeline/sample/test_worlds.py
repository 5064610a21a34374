import hashlib
import json
import re
from collections import Counter, defaultdict
from itertools import combinations
from random import Random

import av
import numpy as np
import pytest
from PIL import Image, ImageChops

from primprep import sample
from primprep.sample import cached_sample, write_sample
from primprep.sample.charades.stories import HELD_OUT, random_story
from primprep.sample.clevr.drawing import BACKGROUND
from primprep.sample.clevr.questions import HELD_OUT_TEMPLATES, TEMPLATES, ask
from primprep.sample.clevr.solids import random_scene
from primprep.sample.shapes import COLOURS
from primprep.sources.captions.coco import SAMPLE_CONTRIBUTOR
from primprep.sources.vqa.clevr.boxes import object_box
from primschema.errors import PrimError

DRAWN = ("coco", "clevr", "charades")
SPLITS = ("train", "test_trivial", "novel_composition", "novel_word")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    write_sample(folder, 80, 0, parts=["clevr", "charades"])
    return folder


def read(path):
    return json.loads(path.read_text())


def digests(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): hashlib.sha256(path.read_bytes()).digest() for path in files}


def fitting(phrase, solids):
    return [s for s in solids if set(phrase.split()) <= {*map(str, s.values()), "thing"}]


def referent(phrase, scene):
    """Reads a phrase from its text and the solids' places, apart from the code that wrote it."""
    solids = scene["objects"]
    if match := re.fullmatch(r"the other thing that is the same (\w+) as (.+)", phrase):
        anchor = referent(match[2], scene)
        [solid] = [s for s in solids if s is not anchor and s[match[1]] == anchor[match[1]]]
    elif match := re.fullmatch(r"the thing (left of|right of|in front of|behind) (.+)", phrase):
        anchor = referent(match[2], scene)
        direction = scene["directions"][match[1].removeprefix("in ").removesuffix(" of")]
        beyond = np.dot(anchor["3d_coords"], direction)
        [solid] = [s for s in solids if np.dot(s["3d_coords"], direction) > beyond]
    else:
        [solid] = fitting(phrase.removeprefix("the "), solids)
    return solid


def answer(question, scene):
    solids = scene["objects"]
    if match := re.fullmatch(r"What (\w+) is (.+)\?", question):
        return referent(match[2], scene)[match[1]]
    if match := re.fullmatch(r"How many (.+)s are there\?", question):
        return str(len(fitting(match[1], solids)))
    if match := re.fullmatch(r"Is there a (.+)\?", question):
        return "yes" if fitting(match[1], solids) else "no"
    match = re.fullmatch(r"Do (.+) and (.+) have the same (\w+)\?", question)
    one, other = (referent(phrase, scene)[match[3]] for phrase in match.group(1, 2))
    return "yes" if one == other else "no"


def test_a_seed_gives_the_same_bytes_whatever_else_is_written(tmp_path):
    for name, seed, parts in (
        ("a", 0, DRAWN),
        ("b", 0, DRAWN),
        ("c", 1, DRAWN),
        ("d", 0, ["coco"]),
    ):
        write_sample(tmp_path / name, 8, seed, parts=parts)
    assert digests(tmp_path / "a") == digests(tmp_path / "b")
    assert all(digests(tmp_path / "a" / part) != digests(tmp_path / "c" / part) for part in DRAWN)
    assert digests(tmp_path / "d") == {
        path: value for path, value in digests(tmp_path / "a").items() if path.parts[0] == "coco"
    }


def test_refusals(tmp_path):
    with pytest.raises(PrimError, match="no part 'flickr'"):
        write_sample(tmp_path, 8, 0, parts=["flickr"])
    (tmp_path / "notes.txt").touch()
    with pytest.raises(PrimError, match="not empty"):
        write_sample(tmp_path, 8, 0)


def test_each_cached_part_is_written_once_and_never_by_half(tmp_path, monkeypatch):
    written = []

    def write(part, folder, count, seed):
        folder.mkdir()
        written.append(part)
        if written == ["coco", "clevr"]:
            raise KeyboardInterrupt

    monkeypatch.setattr(sample, "_write_part", write)
    folder = cached_sample(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        cached_sample(tmp_path, ["clevr"])
    assert not (folder / "clevr").exists()
    assert cached_sample(tmp_path, ["clip", "coco"]) == cached_sample(tmp_path, ["clevr"]) == folder
    assert written == ["coco", "clevr", "clevr", "charades", "clip"]
    assert {path.name for path in folder.iterdir()} == set(sample.PARTS)


def test_the_files_say_that_they_are_generated(world):
    contributors = [read(path)["info"]["contributor"] for path in world.glob("clevr/*/*.json")]
    assert contributors == [SAMPLE_CONTRIBUTOR] * 8
    assert (world / "charades" / "GENERATED").read_bytes() == b""


def test_each_solid_fills_the_box_that_the_formula_gives(world):
    for scene in read(world / "clevr/scenes/CLEVR_train_scenes.json")["scenes"]:
        image = Image.open(world / "clevr/images/train" / scene["image_filename"])
        ink = ImageChops.difference(image, Image.new("RGB", (480, 320), BACKGROUND))
        assert image.size == (480, 320)
        assert 2 <= len(scene["objects"]) <= 4
        for solid in scene["objects"]:
            box = np.array(object_box(solid, scene))
            outer = (*np.floor(box[:2]).astype(int), *np.ceil(box[2:]).astype(int))
            drawn = np.add(ink.crop(outer).getbbox(), outer[:2] * 2)
            np.testing.assert_allclose(drawn, box, atol=1)
            ink.paste(0, outer)
        assert ink.getbbox() is None


def test_every_answer_is_true_of_its_scene(world):
    scenes = {
        scene["image_filename"]: scene
        for path in world.glob("clevr/scenes/*")
        for scene in read(path)["scenes"]
    }
    paths = [*world.glob("clevr/questions/*"), *world.glob("clevr/closure/*_val.json")]
    questions = [question for path in paths for question in read(path)["questions"]]
    assert len(questions) > 300
    for question in questions:
        scene = scenes[question["image_filename"]]
        assert answer(question["question"], scene) == question["answer"]


def test_held_out_templates_are_new_combinations_of_known_words():
    random = Random(0)
    scenes = [random_scene(random) for _ in range(40)]

    def texts(templates):
        return [q.text for scene in scenes for t in templates for q in ask(t, 2, scene, random)]

    def is_combined(text):
        return "that is the same" in text and bool(
            re.search(r"^Do |thing \w+ (front )?of|behind", text)
        )

    seen, held_out = texts([t for t, _ in TEMPLATES]), texts(HELD_OUT_TEMPLATES.values())
    assert not any(map(is_combined, seen))
    assert all(map(is_combined, held_out))
    assert set(re.findall(r"\w+", str(held_out))) <= set(re.findall(r"\w+", str(seen)))


def test_questions_cannot_be_answered_blind():
    random = Random(0)
    scenes = [random_scene(random) for _ in range(400)]
    asked = [q for scene in scenes for t, times in TEMPLATES for q in ask(t, times, scene, random)]
    answers = defaultdict(Counter)
    for text, truth in asked[:5000]:
        answers[text][truth] += 1
    guessed = [answers[t].most_common(1)[0][0] == truth for t, truth in asked[5000:] if answers[t]]
    assert len(guessed) > 500
    assert np.mean(guessed) < 0.5


def test_frames_show_a_query_during_its_moment_alone(world):
    for split in SPLITS:
        for name, video in list(read(world / f"charades/{split}.json").items())[:4]:
            with av.open(world / f"charades/videos/{name}.mp4") as container:
                frames = {f.time: f.to_ndarray(format="rgb24") for f in container.decode(video=0)}
                assert container.duration / av.time_base == video["duration"]
            assert 8 <= video["duration"] <= 16
            queries = zip(video["sentences"], video["timestamps"], strict=True)
            moments = [(text.split()[1], *span) for text, span in queries]
            for time, pixels in frames.items():
                distances = {
                    c: np.abs(pixels - np.array(rgb)).max(-1) for c, rgb in COLOURS.items()
                }
                shown = {colour for colour, gap in distances.items() if (gap < 20).sum() > 60}
                named = {colour for colour, start, end in moments if start <= time < end}
                # That split leaves its other events without a query.
                assert named <= shown if split == "novel_composition" else named == shown


def test_novel_splits_are_novel(world):
    videos = {split: read(world / f"charades/{split}.json") for split in SPLITS}
    texts = {s: [t.split() for v in videos[s].values() for t in v["sentences"]] for s in SPLITS}
    assert not any(videos[a].keys() & videos[b].keys() for a, b in combinations(SPLITS, 2))
    for split in SPLITS:
        held_out = {tuple(words[1:3]) in HELD_OUT for words in texts[split]}
        assert held_out == {split == "novel_composition"}
    known = {word for words in texts["train"] for word in words}
    assert all(known.issuperset(words) for words in texts["novel_composition"])
    assert not any(known.issuperset(words) for words in texts["novel_word"])


def test_no_fixed_moment_scores_well():
    stories = [random_story(Random(seed)) for seed in range(300)]
    assert all(len({act for act, _ in story.events}) == len(story.events) for story in stories)
    start, end = np.array(
        [
            np.divide([m.start, m.stop], story.frame_count)
            for story in stories
            for _, m in story.events
        ]
    ).T

    def recall(first, last):
        overlap = np.minimum(end, last) - np.maximum(start, first)
        return np.mean(overlap / (np.maximum(end, last) - np.minimum(start, first)) >= 0.5)

    assert max(recall(*guess) for guess in combinations(np.linspace(0, 1, 33), 2)) < 0.3
