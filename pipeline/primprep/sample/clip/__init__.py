"""The sample's own CLIP, trained on its training crops and frames."""

from pathlib import Path

from primprep.sample.clip.examples import crop_examples, frame_examples
from primprep.sample.clip.training import FULL_STEPS, train_clip

_STEPS_PER_IMAGE = 3
# Repeat the crops: they are harder to learn, and there are four times as many frames.
_CROP_REPEATS = 4


def write_clip(folder: Path, clevr: Path, charades: Path, count: int, seed: int) -> None:
    examples = [*_CROP_REPEATS * list(crop_examples(clevr)), *frame_examples(charades)]
    train_clip(examples, folder, steps=min(FULL_STEPS, _STEPS_PER_IMAGE * count), seed=seed)
