"""Speed up an open_clip model for inference. Its results change only by rounding."""

from typing import Any

from open_clip.transformer import QuickGELU, ResidualAttentionBlock, VisionTransformer
from torch import Tensor, nn


def take_shortcuts(model: Any) -> None:
    for block in model.modules():
        if type(block) is ResidualAttentionBlock and type(block.mlp.gelu) is QuickGELU:
            block.mlp.gelu = _QuickGeluInPlace()
    tower = model.visual
    if type(tower) is VisionTransformer and tower.pool_type == "tok" and tower.attn_pool is None:
        blocks = tower.transformer.resblocks
        if type(blocks[-1]) is ResidualAttentionBlock:
            blocks[-1] = _ClassTokenOnly(blocks[-1])


class _QuickGeluInPlace(nn.Module):
    def forward(self, hidden: Tensor) -> Tensor:
        return hidden.mul_((1.702 * hidden).sigmoid_())


class _ClassTokenOnly(nn.Module):
    """A tower's last block, computed only for the class token, which becomes the embedding."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block = block

    def forward(self, tokens: Tensor, attn_mask: None = None) -> Tensor:
        block, normed = self.block, self.block.ln_1(tokens)
        first = tokens[:, :1] + block.ls_1(block.attention(normed[:, :1], normed, normed))
        output: Tensor = first + block.ls_2(block.mlp(block.ln_2(first)))
        return output
