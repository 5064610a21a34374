"""The two rows of CLIP ViT-B/32, on random weights."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from PIL import Image
from safetensors.torch import save_file

from primprep.engine.arrays import MatrixReader
from primprep.engine.ledger import Ledger
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.language.builtin import BuiltinParser
from primprep.scoring.clip import find_clip
from primprep.scoring.clip_crops import crop_box
from primprep.scoring.clip_encoder import CPU_BATCH, GPU_BATCH
from primprep.sources.corpus import Media
from primprep.stages.crops import embed_crops
from primprep.stages.images import check_images
from primprep.stages.media_files import QUESTIONED_IMAGES
from primprep.stages.regions import Regions
from primprep.stages.word_effects import key_words
from primschema import Dataset

from .bench import Bench
from .pictures import Picture, as_source, build_vqa, copies, photographs, running_workers
from .timing import Row, Way, least_cosine, require

_QUESTIONS = 10


class PlainClip:
    """open_clip as its README uses it."""

    def __init__(self, name: str, device: str) -> None:
        self.model, _, self.preprocess = open_clip.create_model_and_transforms(name, device=device)
        self.model.eval()
        self.tokenizer, self.device = open_clip.get_tokenizer(name), device

    @torch.inference_mode()
    def crops(self, picture: Picture) -> Any:
        image = Image.open(picture.file).convert("RGB")
        pixels = torch.stack([self.preprocess(crop_box(image, box)) for box in picture.boxes])
        return self.model.encode_image(pixels.to(self.device), normalize=True).cpu().numpy()

    @torch.inference_mode()
    def texts(self, texts: list[str]) -> Any:
        tokens = self.tokenizer(texts).to(self.device)
        return self.model.encode_text(tokens, normalize=True).cpu().numpy()


@cache
def _random_clip(scratch: Path) -> str:
    torch.manual_seed(0)
    (folder := scratch / "clip").mkdir()
    config = {"model_cfg": open_clip.get_model_config("ViT-B-32-quickgelu")}
    (folder / "open_clip_config.json").write_text(json.dumps(config))
    weights = open_clip.CLIP(**config["model_cfg"]).state_dict()
    save_file(weights, folder / "open_clip_model.safetensors")
    return f"local-dir:{folder}"


def effects(bench: Bench) -> Iterator[Row]:
    """Both sides load their model in each run."""
    asked = [m for m in bench.media("clevr-mini", "clevr", "vqa") if len(m.texts) >= _QUESTIONS]
    pictures = [
        Picture(
            file,
            np.clip([box.corners for box in media.boxes], 0, 2 * media.size).tolist(),
            [text.text for text in media.texts[:_QUESTIONS]],
        )
        for media, file in copies(asked, bench.images(16), bench.folder())
    ]
    name, source = _random_clip(bench.scratch), as_source(pictures)

    def once_a_question() -> list[Any]:
        clip, parser, scaled = PlainClip(name, bench.device), BuiltinParser(), []
        for picture in pictures:
            for tokens in parser.parse(picture.questions):
                words = key_words([t.text for t in tokens], [t.xpos for t in tokens])
                scores = (clip.crops(picture) @ clip.texts(words).T).max(1)
                scaled.append((scores - scores.min()) / np.ptp(scores))
        return scaled

    def agreement(expected: list[Any], dataset: Dataset) -> str:
        found = np.concatenate(dataset.items("test")["visual_effects"].to_pylist())
        error = np.abs(found - np.concatenate(expected)).max()
        # Scaling each question's scores to [0, 1] magnifies the rounding of half precision.
        return require(error < (0.2 if bench.on_gpu else 1e-3), f"effects within {error:.0e}")

    with running_workers(bench) as cluster:
        ours = Way(
            "VQA effects",
            lambda: build_vqa(bench, cluster, source, scorer=f"clip:{name}", regions="none"),
            agreement,
            bench.target("8x", "300x"),
        )
        yield Row(once_a_question, [ours], _QUESTIONS * len(pictures), "questions")


def crops(bench: Bench) -> Iterator[Row]:
    """Both sides have their model loaded."""
    pictures = photographs(bench, bench.images(16), 36 if bench.on_gpu else 8, short_side=480)
    count = sum(len(picture.boxes) for picture in pictures)
    name = _random_clip(bench.scratch)
    clip, backend = PlainClip(name, bench.device), find_clip(name, bench.target("fp32", "fp16"))

    def once_an_image() -> list[Any]:
        folder, rows = bench.folder(), []
        for picture in pictures:
            rows.append(clip.crops(picture))
            np.save(folder / picture.file.stem, rows[-1])
        return rows

    def ours(pictures: list[Picture] = pictures) -> list[Address]:
        engine = Engine(cluster, bench.emptied("empty-cache"))
        media = [Media(p.file.name, "train", p.file.parent, p.file.name, None) for p in pictures]
        _, images = check_images(media, QUESTIONED_IMAGES, engine, Ledger(), skip_missing=False)
        regions = {p.file.name: Regions(images[p.file.name], np.float32(p.boxes)) for p in pictures}
        return list(embed_crops(regions, backend, engine).values())

    def agreement(expected: list[Any], addresses: list[Address]) -> str:
        found = np.concatenate(list(map(MatrixReader(), addresses)))
        return least_cosine(np.concatenate(expected), found, 0.99 if bench.on_gpu else 0.9999)

    pixels = torch.randn(GPU_BATCH if bench.on_gpu else CPU_BATCH, 3, 224, 224, device=bench.device)

    @torch.inference_mode()
    def bare_forward_pass() -> None:
        with torch.autocast(bench.device, torch.float16, enabled=bench.on_gpu):
            for start in range(0, count, len(pixels)):
                clip.model.encode_image(pixels[: count - start])

    with running_workers(bench) as cluster:
        ours([picture._replace(boxes=picture.boxes[:1]) for picture in pictures])
        target = bench.target("1x", "20,000/s, and 60% of the next line")
        ways = [
            Way("CLIP crops, files to cache", ours, agreement, target),
            Way("  open_clip's bare forward pass", bare_forward_pass, lambda *_: ""),
        ]
        yield Row(once_an_image, ways, count, "crops")
