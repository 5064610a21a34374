"""The two rows of CLIP ViT-B/32."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import open_clip
import torch
from PIL import Image

from primprep.engine.arrays import MatrixReader
from primprep.engine.ledger import Ledger
from primprep.engine.results import Address
from primprep.engine.runner import Engine
from primprep.language.builtin import BuiltinParser
from primprep.scoring.effects.words import key_words
from primprep.sources.corpus import Media
from primprep.sources.files.media import QUESTIONED_IMAGES
from primprep.stages.images import check_images
from primprep.stages.regions import Regions, embed_crops
from primprep.vision.clip import find_clip
from primprep.vision.inference.cropping import crop_box
from primprep.vision.inference.embedding import CPU_BATCH, GPU_BATCH
from primprep.vision.inference.numerics import autocast
from primschema import Dataset

from .bench import Bench
from .models import clip_name
from .pictures import Picture, as_source, build_vqa, copies, photographs, running_workers
from .timing import Row, Way, least_cosine, require

_QUESTIONS = 10


class PlainClip:
    """open_clip as its README uses it."""

    def __init__(self, name: str, device: str) -> None:
        self.model, _, self.preprocess = open_clip.create_model_and_transforms(name, device=device)
        self.model.eval()
        self.tokenizer, self.device = open_clip.get_tokenizer(name), device

    def crops(self, picture: Picture) -> Any:
        image = Image.open(picture.file).convert("RGB")
        return self.pictures(crop_box(image, box) for box in picture.boxes)

    @torch.inference_mode()
    def pictures(self, pictures: Iterable[Image.Image]) -> Any:
        pixels = torch.stack(list(map(self.preprocess, pictures)))
        return self.model.encode_image(pixels.to(self.device), normalize=True).cpu().numpy()

    @torch.inference_mode()
    def texts(self, texts: list[str]) -> Any:
        tokens = self.tokenizer(texts).to(self.device)
        return self.model.encode_text(tokens, normalize=True).cpu().numpy()


def bare_forward_pass(clip: PlainClip, precision: str, count: int) -> Way:
    """The ceiling: open_clip's image tower in our precision, on pixels that are in place."""
    size = min(count, CPU_BATCH if clip.device == "cpu" else GPU_BATCH)
    pixels = torch.randn(size, 3, 224, 224, device=clip.device)

    @torch.inference_mode()
    def run() -> None:
        with autocast(pixels.device, precision):
            for start in range(0, count, size):
                clip.model.encode_image(pixels[: count - start])

    return Way("  open_clip's bare forward pass", run, lambda *_: "")


def effects(bench: Bench) -> Iterator[Row]:
    """Only ours loads its model in each run, as that would weigh on the baseline's short one."""
    asked = [m for m in bench.media("clevr-mini", "clevr", "vqa") if len(m.texts) >= _QUESTIONS]
    pictures = [
        Picture(
            file,
            np.clip([box.corners for box in media.boxes], 0, 2 * media.size).tolist(),
            [text.text for text in media.texts[:_QUESTIONS]],
        )
        for media, file in copies(asked, bench.size(cpu=32, gpu=1024, miniature=2), bench.folder())
    ]
    name, source = clip_name(bench), as_source(pictures)
    few = pictures[: bench.size(cpu=4, gpu=24, miniature=2)]

    clip, parser = PlainClip(name, bench.device), BuiltinParser()

    def once_a_question() -> list[Any]:
        scaled = []
        for picture in few:
            for tokens in parser.parse(picture.questions):
                words = key_words([t.text for t in tokens], [t.xpos for t in tokens])
                scores = (clip.crops(picture) @ clip.texts(words).T).max(1)
                scaled.append((scores - scores.min()) / np.ptp(scores))
        return scaled

    def agreement(expected: list[Any], dataset: Dataset) -> str:
        stored = {
            (item["media_id"], item["text_id"]): item["visual_effects"]
            for item in dataset.items("test", ["media_id", "text_id", "visual_effects"]).to_pylist()
        }
        found = [stored[str(n), str(turn)] for n in range(len(few)) for turn in range(_QUESTIONS)]
        error = np.abs(np.concatenate(found) - np.concatenate(expected)).mean()
        precision = dataset.manifest.models["scorer"].precision
        # Scaling each question's scores to [0, 1] magnifies the rounding of half precision.
        limit = 1e-4 if precision == "fp32" else 0.03
        return require(error < limit, f"effects {error:.0e} apart on average, in {precision}")

    flags = {"scorer": f"clip:{name}", "regions": "none", "region_similarity": "cosine"}
    with running_workers(bench) as cluster:
        ours = Way(
            "VQA effects",
            lambda: build_vqa(bench, cluster, source, **flags),
            agreement,
            bench.target("8x", "300x"),
        )
        yield Row(
            once_a_question, [ours], _QUESTIONS * len(pictures), "questions", _QUESTIONS * len(few)
        )


def crops(bench: Bench) -> Iterator[Row]:
    """Both sides have their model loaded."""
    images = bench.size(cpu=128, gpu=2048, miniature=4)
    boxes = 36 if bench.on_gpu else 8
    pictures = photographs(bench, images, boxes, short_side=480)
    few = pictures[: bench.size(cpu=32, gpu=32, miniature=2)]
    clip = PlainClip(clip_name(bench), bench.device)
    backend = find_clip(clip_name(bench), bench.precision)
    precision = backend.record.precision

    def once_an_image() -> list[Any]:
        folder, rows = bench.folder(), []
        for picture in few:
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
        found = np.concatenate(list(map(MatrixReader(), addresses[: len(few)])))
        return least_cosine(np.concatenate(expected), found, precision)

    with running_workers(bench) as cluster:
        ours([picture._replace(boxes=picture.boxes[:2]) for picture in pictures[:64]])
        on_a_cpu = "1x" if precision == "fp32" else "1.4x, or 3x with AMX"
        target = bench.target(on_a_cpu, "20,000/s, and 60% of the next line")
        ways = [
            Way("CLIP crops, files to cache", ours, agreement, target),
            bare_forward_pass(clip, precision, images * boxes),
        ]
        yield Row(once_an_image, ways, images * boxes, "crops", len(few) * boxes)
