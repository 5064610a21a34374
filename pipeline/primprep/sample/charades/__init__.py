"""Write stories as short videos, with their moments in the layout of Charades-CG."""

import json
from collections.abc import Iterable
from pathlib import Path
from random import Random
from typing import Any

from PIL.Image import Image

from primprep.sample.charades.drawing import HEIGHT, WIDTH, frames
from primprep.sample.charades.stories import ACTIONS, FRAME_RATE, Story, random_story, sentence

# Each split's videos, as a share of the sample's count.
_SHARES = {"train": 0.3, "test_trivial": 0.03, "novel_composition": 0.06, "novel_word": 0.03}


def write_charades(folder: Path, count: int, seed: int) -> None:
    (folder / "videos").mkdir(parents=True)
    (folder / "GENERATED").touch()  # The layout has no field to mark generated data.
    for number, (split, share) in enumerate(_SHARES.items()):
        videos = {}
        for index in range(max(6 if split == "train" else 2, round(share * count))):
            name = f"V{number}{index:04d}"
            random = Random(f"{seed} charades {name}")
            story = random_story(random, held_out_acts=2 if split == "novel_composition" else 0)
            _write_video(folder / "videos" / f"{name}.mp4", frames(story, random))
            videos[name] = _annotation(story, split)
        (folder / f"{split}.json").write_text(json.dumps(videos))


def _annotation(story: Story, split: str) -> dict[str, Any]:
    events = [e for e in story.events if e.act.is_held_out == (split == "novel_composition")]
    annotation: dict[str, Any] = {
        "duration": story.frame_count / FRAME_RATE,
        "timestamps": [[span.start / FRAME_RATE, span.stop / FRAME_RATE] for _, span in events],
        "sentences": [sentence(act, novel_word=split == "novel_word") for act, _ in events],
    }
    if split == "novel_composition":
        annotation["novels"] = [{"adj-n": [[act.colour, act.animal]]} for act, _ in events]
    if split == "novel_word":
        annotation["news"] = [{"VERB": [ACTIONS[act.verb][1]]} for act, _ in events]
    return annotation


def _write_video(path: Path, pictures: Iterable[Image]) -> None:
    import av

    with av.open(path, "w") as container:
        # One thread and a fixed quantiser give the same bytes every time.
        options = {"qp": "20", "preset": "veryfast", "threads": "1"}
        stream = container.add_stream("libx264", rate=FRAME_RATE, options=options)
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())
