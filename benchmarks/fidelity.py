"""How far a model's output in half precision is from its output in fp32, on real crops.

    python benchmarks/fidelity.py MODEL CORPUS_FOLDER... [--precision fp16] [--images N]

MODEL is a value of --regions. A corpus is in the layout of COCO or CLEVR. Without a GPU, fp16 runs
on the CPU as it would on one: with crops cut by matrix products, and products summed in fp32.
"""

import argparse
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from primprep.engine.arrays import unit_rows
from primprep.engine.ledger import Ledger
from primprep.scoring.effects.calibration import REFERENCE_WORDS
from primprep.sources import read_corpus
from primprep.sources.boxes import box_rows, check_boxes
from primprep.vision import find_region_extractor
from primprep.vision.regions import RegionRequest


class WideSums(TorchDispatchMode):
    """Products of fp16 tensors summed in fp32, as a GPU does. A CPU's own would take hours."""

    PRODUCTS = frozenset({"linear", "matmul", "conv2d", "mm", "addmm", "bmm", "convolution"})

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operation.overloadpacket.__name__ in self.PRODUCTS and args[0].dtype == torch.float16:
            wide = tree_map_only(torch.Tensor, torch.Tensor.float, args)
            return operation(*wide, **kwargs or {}).half()
        return operation(*args, **kwargs or {})


def read_inputs(corpora: list[Path], images: int) -> tuple[list[RegionRequest], list[str]]:
    """Each corpus's last images, whole and by box; and their first texts, and single words."""
    requests, texts = [], list(REFERENCE_WORDS[::3])
    for corpus in corpora:
        task = "vqa" if (corpus / "questions").exists() else "captions"
        media = read_corpus(corpus, Ledger(), kind=task).media
        present = [each for each in media if (each.folder / str(each.file)).is_file()]
        for each in present[-images:]:
            boxes = box_rows(check_boxes(each, Ledger()), whole_image=True)
            requests.append(RegionRequest((each.folder / str(each.file)).read_bytes(), 1, boxes))
            texts.append(each.texts[0].text)
    return requests, texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model")
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--precision", choices=["bf16", "fp16"], default="bf16")
    parser.add_argument("--images", type=int, default=40, help="of each corpus")
    given = parser.parse_args()

    requests, texts = read_inputs(given.corpora, given.images)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    outputs, seconds = {}, {}
    for precision in ("fp32", given.precision):
        backend = find_region_extractor(given.model, precision=precision)
        model: Any = backend.load(device)
        emulated = (precision, device) == ("fp16", "cpu")
        if emulated and hasattr(model, "resampler"):
            model.resampler = model.loaded.resampler
        with WideSums() if emulated else nullcontext():
            started = time.perf_counter()
            outputs[precision] = {"crops": np.concatenate(model.extract(requests))}
            seconds[precision] = time.perf_counter() - started
            if hasattr(model, "embed_texts"):
                outputs[precision]["texts"] = model.embed_texts(texts)

    print(f"{backend.record.name}, SHA-256 {backend.record.weights_sha256}")
    speed = seconds["fp32"] / seconds[given.precision]
    print(f"{given.precision} on {device}" + ("" if emulated else f": {speed:.1f}x as fast"))
    for kind, expected in outputs["fp32"].items():
        cosines = (unit_rows(expected) * unit_rows(outputs[given.precision][kind])).sum(1)
        figures = f"least cosine {cosines.min():.4f}, median {np.median(cosines):.5f}"
        print(f"{len(cosines):,} {kind}: {figures}")


if __name__ == "__main__":
    main()
