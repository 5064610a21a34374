"""A CLIP-like model as the training loop sees it."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor, nn

from primtrain.clip.model import Clip
from primtrain.clip.tuning.top_layers import top_weights
from primtrain.loop.snapshots import weights_of

TokenGroups = Sequence[tuple[list[int], Tensor]]
"""Texts of like length, as their positions and their tokens."""


class TunedClip(nn.Module):
    """It owns only the weights that train, so checkpoints and snapshots hold no others.

    `clip` stays in evaluation mode, which keeps the statistics of any BatchNorm as published.
    """

    def __init__(self, clip: Clip, both_towers: bool, layers: int) -> None:
        super().__init__()
        self.clip, self.both_towers = clip, both_towers
        module, loaded = clip.module, clip.loaded
        tokens = loaded.tokenize(["a"]).to(clip.device)
        tuned = top_weights(module, lambda: module.encode_text(tokens), layers)
        if both_towers:
            pixels = loaded.preprocess(Image.new("RGB", (8, 8)))[None].to(clip.device)
            tuned |= top_weights(module, lambda: module.encode_image(pixels), layers)
        for name, weight in module.named_parameters():
            if weight.requires_grad_(weight in tuned).requires_grad:
                self.register_parameter(name.replace(".", "/"), weight)
        library_model = module.model if clip.files.layout == "transformers" else module
        self.scale: float = library_model.logit_scale.exp().item()
        self._original = weights_of(self)

    @torch.no_grad()
    def blend_with_original(self, tuned_share: float) -> None:
        """WiSE-FT (Wortsman et al., 2022). It keeps most of the gain, and undoes most harm."""
        for name, weight in self.named_parameters():
            weight.lerp_(self._original[name].to(weight.device), 1 - tuned_share)

    def encode_images(self, images: Tensor) -> Tensor:
        """From pixels. With a frozen image tower, `images` are its embeddings already."""
        rows: Tensor = self.clip.module.encode_image(images) if self.both_towers else images
        return rows

    def encode_texts(self, groups: TokenGroups) -> Tensor:
        rows = torch.cat([self.clip.module.encode_text(tokens) for _, tokens in groups])
        positions = torch.tensor([position for own, _ in groups for position in own])
        return rows[positions.argsort()]
