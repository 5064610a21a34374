"""How far crops that are cut and embedded as on a GPU, in fp16, are from open_clip's own in fp32.

    python benchmarks/fidelity.py CORPUS_FOLDER [--clip local-dir:DIR] [--images N]

Without --clip, a ViT-B/16 trained on ImageNet stands in for CLIP's image tower. Without a GPU the
same code runs on the CPU, with torchvision's JPEG decoder in place of nvJPEG.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import open_clip
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from transformers import ViTModel

from primprep.engine.ledger import Ledger
from primprep.scoring.clip import find_clip
from primprep.scoring.clip_encoder import ClipEncoder
from primprep.scoring.clip_loading import LoadedClip
from primprep.scoring.clip_resampling import Resampler
from primprep.sources import read_corpus
from primprep.stages.boxes import box_rows
from primprep.vision.regions import RegionRequest


class ImageNetViT(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.vit = ViTModel.from_pretrained("google/vit-base-patch16-224", add_pooling_layer=False)
        self.pixels = {"mean": (0.5,) * 3, "std": (0.5,) * 3}
        self.pixels |= {"interpolation": "bicubic", "resize_mode": "shortest"}
        self.visual = SimpleNamespace(preprocess_cfg=self.pixels | {"size": 224})

    def encode_image(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.vit(pixels).last_hidden_state[:, 0]

    def as_clip(self) -> LoadedClip:
        preprocess = open_clip.image_transform(224, is_train=False, **self.pixels)
        return LoadedClip(self.eval(), preprocess, None, self.vit.config.hidden_size, False)


class WideSums(TorchDispatchMode):
    """Products of fp16 tensors summed in fp32, as a GPU does. A CPU's own would take hours."""

    PRODUCTS = frozenset({"linear", "matmul", "conv2d", "mm", "addmm", "bmm", "convolution"})

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operation.overloadpacket.__name__ in self.PRODUCTS and args[0].dtype == torch.float16:
            wide = tree_map_only(torch.Tensor, torch.Tensor.float, args)
            return operation(*wide, **kwargs or {}).half()
        return operation(*args, **kwargs or {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="a corpus with images and boxes")
    parser.add_argument("--task", choices=["captions", "vqa"], default="captions")
    parser.add_argument("--clip", help="what would follow clip: in --scorer")
    parser.add_argument("--images", type=int, default=20)
    given = parser.parse_args()

    media = read_corpus(given.corpus, Ledger(), task=given.task).media
    present = [each for each in media if (each.folder / str(each.file)).is_file() and each.boxes]
    requests = [
        RegionRequest((each.folder / str(each.file)).read_bytes(), 1, box_rows(each))
        for each in present[-given.images :]
    ]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    clip = (
        find_clip(given.clip, "fp32").load(device).clip if given.clip else ImageNetViT().as_clip()
    )
    expected = np.concatenate(ClipEncoder(clip, device, "fp32").embed_crops(requests))
    quick = ClipEncoder(clip, device, "fp16")
    quick.resampler = Resampler.like(clip.model.visual.preprocess_cfg)
    with WideSums() if device == "cpu" else nullcontext():
        found = np.concatenate(quick.embed_crops(requests))

    cosines = (expected * found).sum(1)
    unrelated = (expected @ expected.T)[np.triu_indices(len(expected), 1)]
    print(f"{len(cosines)} crops of {len(requests)} images, on {device}")
    print(f"cosine: lowest {cosines.min():.5f}, median {np.median(cosines):.6f}")
    print(f"between different crops: median {np.median(unrelated):.2f}")


if __name__ == "__main__":
    main()
