"""Train CLIP with open_clip's own trainer: python with_open_clip.py DATASET OUT [ITS FLAGS...]

The dataset needs its pictures: primprep add images DATASET --source SOURCE
Later flags win, so this trains a published model instead of the tiny one:
    --model ViT-B-32-quickgelu --pretrained openai --lr 1e-5 --device cuda --precision amp
"""

import json
import sys
from pathlib import Path

import open_clip
import open_clip_train.data
from open_clip_train.main import main as train
from webdataset.tariterators import tarfile_samples

import primprep

# open_clip's copy of this function was written for webdataset 0.2.86. With 1.0, which primtrain
# uses, it raises KeyError at the end of the first tar.
open_clip_train.data.tarfile_to_samples_nothrow = tarfile_samples

TINY_MODEL = {
    "embed_dim": 32,
    "vision_cfg": {"image_size": 32, "patch_size": 8, "width": 64, "head_width": 32, "layers": 1},
    "text_cfg": {"context_length": 24, "width": 32, "heads": 2, "layers": 1},
}

if __name__ == "__main__":
    dataset, out, own_flags = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
    export = primprep.export_dataset(dataset, to="open_clip", out=out / "tars")

    (out / "tiny.json").write_text(json.dumps(TINY_MODEL))
    open_clip.add_model_config(out / "tiny.json")
    # open_clip reads the number of training samples from train/sizes.json.
    flags = {
        "--train-data": export.tars("train"),
        "--val-data": export.tars("val"),
        "--val-num-samples": export.splits["val"].samples,
        "--logs": out,
        "--name": "run",
        "--model": "tiny",
        "--device": "cpu",
        "--precision": "fp32",
        "--workers": 0,
        "--batch-size": 32,
        "--epochs": 10,
        "--warmup": 10,
        "--lr": 1e-3,
    }
    sys.exit(train([*(str(word) for flag in flags.items() for word in flag), *own_flags]))
