"""Trains a tiny open_clip model from scratch with the CLIP loss, in about a minute of one core."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Any

import open_clip
import torch
from PIL.Image import Image
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from primschema._shared.console import progress
from primschema._shared.pretrained.clip.open_clip_files import CONFIG_FILE, WEIGHTS_FILES

FULL_STEPS = 2400

_SIDE, _CONTEXT = 32, 16
_CONFIG: dict[str, Any] = {
    "model_cfg": {
        "embed_dim": 64,
        "custom_text": True,  # Its text tower accepts fewer tokens than the context length.
        "vision_cfg": {
            "image_size": _SIDE,
            "patch_size": 8,
            "width": 64,
            "head_width": 16,
            "layers": 2,
            "mlp_ratio": 2,
        },
        "text_cfg": {
            "context_length": _CONTEXT,
            "width": 48,
            "heads": 3,
            "layers": 1,
            "mlp_ratio": 2,
        },
    },
    # A centre crop would hide what happens at a frame's sides.
    "preprocess_cfg": {"resize_mode": "squash"},
}
_BATCH, _LEARNING_RATE = 64, 3e-3
_MAX_SHIFT = 2
_UNKNOWN_TOKEN, _UNKNOWN_CHANCE = 1, 0.05


def train_clip(
    examples: Sequence[tuple[Image, Sequence[str]]],
    folder: Path,
    *,
    steps: int = FULL_STEPS,
    seed: int = 0,
) -> None:
    """Learn from (picture, phrases that fit it), and write open_clip's local-dir layout."""
    with _reproducible(seed):
        settings = {k: v for k, v in _CONFIG["model_cfg"].items() if k != "custom_text"}
        model = open_clip.CustomTextCLIP(**settings)
        preprocess = open_clip.image_transform(_SIDE, is_train=False, **_CONFIG["preprocess_cfg"])
        pixels = torch.stack([preprocess(picture) for picture, _ in examples])
        phrases = _Phrases([phrases for _, phrases in examples])

        # Updating all 49,408 token vectors would take longer than the rest of a step.
        vectors = model.text.token_embedding.weight.detach()
        few = nn.Embedding.from_pretrained(vectors[phrases.vocabulary], freeze=False)
        model.text.token_embedding = few
        _fit(model, pixels, phrases, steps, Random(seed))
        vectors[:] = few.weight.detach()[_UNKNOWN_TOKEN]
        vectors[phrases.vocabulary] = few.weight.detach()

    folder.mkdir(parents=True, exist_ok=True)
    weights = model.state_dict() | {"text.token_embedding.weight": vectors}
    save_file(weights, folder / WEIGHTS_FILES[0])
    (folder / CONFIG_FILE).write_text(json.dumps(_CONFIG, indent=2))


class _Phrases:
    """Each example's phrases as tokens. Those that occur are renumbered, in CLIP's own order."""

    def __init__(self, phrases: Sequence[Sequence[str]]) -> None:
        distinct = sorted({phrase for fitting in phrases for phrase in fitting})
        row_of = {phrase: row for row, phrase in enumerate(distinct)}
        self.rows = [[row_of[phrase] for phrase in fitting] for fitting in phrases]
        tokens = open_clip.SimpleTokenizer(context_length=_CONTEXT)(distinct)
        padding_and_unknown = torch.tensor([0, _UNKNOWN_TOKEN])
        self.vocabulary = torch.cat([padding_and_unknown, tokens.flatten()]).unique()
        self.tokens = torch.searchsorted(self.vocabulary, tokens)

    def draw(self, examples: list[int], random: Random) -> Tensor:
        tokens = self.tokens[[random.choice(self.rows[example]) for example in examples]]
        tokens = tokens[:, : int(tokens.argmax(dim=1).max()) + 1]
        # Replace a few words by the unknown token, so that it learns a neutral embedding.
        start_of_text = len(self.vocabulary) - 2
        hidden = (tokens < start_of_text) & (torch.rand(tokens.shape) < _UNKNOWN_CHANCE)
        return tokens.masked_fill(hidden, _UNKNOWN_TOKEN)


def _fit(model: Any, pixels: Tensor, phrases: _Phrases, steps: int, random: Random) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, total_steps=steps, pct_start=0.15, cycle_momentum=False
    )
    clip_loss = open_clip.ClipLoss()
    padded = functional.pad(pixels, [_MAX_SHIFT] * 4, mode="replicate")
    with progress("Training a tiny CLIP", steps) as advance:
        for _ in range(steps):
            batch = random.sample(range(len(pixels)), min(_BATCH, len(pixels)))
            top, left = (random.randint(0, 2 * _MAX_SHIFT) for _ in range(2))
            shifted = padded[batch, :, top : top + _SIDE, left : left + _SIDE]
            loss = clip_loss(*model(shifted, phrases.draw(batch, random)))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            advance(1)


@contextmanager
def _reproducible(seed: int) -> Iterator[None]:
    """Seed torch and keep it to one thread, since sums split between threads round differently."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
