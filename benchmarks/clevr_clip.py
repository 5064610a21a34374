"""Train the sample's tiny CLIP on the object crops of real CLEVR training images.

    python benchmarks/clevr_clip.py CLEVR_FOLDER OUT_FOLDER

The result is `--scorer clip:local-dir:OUT_FOLDER`. No validation image or question is read. Every
crop is held in memory, so this is for a few hundred images, and not for all of CLEVR.
"""

import argparse
import time
from pathlib import Path

from primprep.sample.clip_examples import crop_examples
from primprep.sample.clip_training import FULL_STEPS, train_clip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clevr", type=Path, help="a folder in the layout of CLEVR v1.0")
    parser.add_argument("out", type=Path, help="where to write the model")
    parser.add_argument("--steps", type=int, default=FULL_STEPS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    started = time.process_time()
    examples = list(crop_examples(arguments.clevr))
    if not examples:
        parser.error(f"{arguments.clevr} has no training image with a scene.")
    train_clip(examples, arguments.out, steps=arguments.steps, seed=arguments.seed)
    seconds = time.process_time() - started
    print(f"{arguments.steps:,} steps on {len(examples):,} crops took {seconds:.0f} s of CPU.")
    print(f"Use it with --scorer clip:local-dir:{arguments.out}")


if __name__ == "__main__":
    main()
