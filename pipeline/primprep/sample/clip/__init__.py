"""The sample's own CLIP, trained on its training crops and frames."""

from pathlib import Path

from primprep.sample.clip.examples import crop_examples, frame_examples
from primprep.sample.clip.training import FULL_STEPS, train_clip

_STEPS_A_COUNT = 3
# There are four frames to a crop, and crops are the harder to learn.
_CROP_REPEATS = 4


def write_clip(folder: Path, clevr: Path, charades: Path, count: int, seed: int) -> None:
    examples = [*_CROP_REPEATS * list(crop_examples(clevr)), *frame_examples(charades)]
    train_clip(examples, folder, steps=min(FULL_STEPS, _STEPS_A_COUNT * count), seed=seed)
