"""TCL (Yang et al., CVPR 2022): a ViT, and a BERT whose upper layers also attend to the picture.

Modules are named and nested as in TCL's checkpoints.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

# An attention head's width cannot be read from a checkpoint. It is 64 in BERT and ViT-S, B and L.
HEAD_WIDTH = 64

_BERT_EPSILON = 1e-12
_MATCH, _ENTAILMENT = 1, 2


@dataclass(frozen=True)
class TclSizes:
    image_side: int
    patch_side: int
    vision_width: int
    vision_mlp_width: int
    vision_layers: int
    vocabulary: int
    text_positions: int
    token_types: int
    text_width: int
    text_mlp_width: int
    text_layers: int
    unimodal_layers: int


class Memory(NamedTuple):
    """The keys and values that one attention layer reads: [..., tokens, width] each."""

    keys: Tensor
    values: Tensor


def _attend(queries: Tensor, memory: Memory, visible: Tensor | None = None) -> Tensor:
    """Multi-head attention over [batch, tokens, width]. `visible` is [batch, keys]."""
    heads = [x.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2) for x in (queries, *memory)]
    mask = None if visible is None else visible[:, None, None]
    attended = functional.scaled_dot_product_attention(heads[0], heads[1], heads[2], mask)
    return attended.transpose(1, 2).flatten(2)


def _group(**modules: nn.Module) -> nn.ModuleDict:
    return nn.ModuleDict(modules)


def _vision_tower(sizes: TclSizes) -> VisionTransformer:
    """A ViT with no pooling and no classifier. It returns [pictures, 1 + patches, width]."""
    return VisionTransformer(
        img_size=sizes.image_side,
        patch_size=sizes.patch_side,
        embed_dim=sizes.vision_width,
        depth=sizes.vision_layers,
        num_heads=sizes.vision_width // HEAD_WIDTH,
        mlp_ratio=sizes.vision_mlp_width / sizes.vision_width,
        global_pool="",
        num_classes=0,
        weight_init="skip",
    )


class AddAndNorm(nn.Module):
    def __init__(self, update_width: int, width: int) -> None:
        super().__init__()
        self.dense = nn.Linear(update_width, width)
        self.LayerNorm = nn.LayerNorm(width, _BERT_EPSILON)

    def forward(self, update: Tensor, tokens: Tensor) -> Tensor:
        normalised: Tensor = self.LayerNorm(self.dense(update) + tokens)
        return normalised


class BertAttention(nn.Module):
    """Keys and values are projected in a step of their own, so that many texts can share them."""

    def __init__(self, width: int, source_width: int) -> None:
        super().__init__()
        self.self = _group(
            query=nn.Linear(width, width),
            key=nn.Linear(source_width, width),
            value=nn.Linear(source_width, width),
        )
        self.output = AddAndNorm(width, width)

    def keys_and_values(self, source: Tensor) -> Memory:
        return Memory(self.self["key"](source), self.self["value"](source))

    def forward(self, tokens: Tensor, memory: Memory, visible: Tensor | None = None) -> Tensor:
        updated: Tensor = self.output(_attend(self.self["query"](tokens), memory, visible), tokens)
        return updated


class TextLayer(nn.Module):
    """A post-norm BERT layer over [texts, tokens, width]. Fusion layers add cross-attention."""

    def __init__(self, sizes: TclSizes, *, fuses: bool) -> None:
        super().__init__()
        self.attention = BertAttention(sizes.text_width, sizes.text_width)
        if fuses:
            self.crossattention = BertAttention(sizes.text_width, sizes.vision_width)
        self.intermediate = _group(dense=nn.Linear(sizes.text_width, sizes.text_mlp_width))
        self.output = AddAndNorm(sizes.text_mlp_width, sizes.text_width)

    def forward(self, tokens: Tensor, visible: Tensor, picture: Memory | None = None) -> Tensor:
        tokens = self.attention(tokens, self.attention.keys_and_values(tokens), visible)
        if picture is not None:
            # Join a picture's texts into one sequence, to avoid copying its keys and values.
            rows = tokens.reshape(len(picture.keys), -1, tokens.shape[-1])
            tokens = self.crossattention(rows, picture).reshape(tokens.shape)
        updated: Tensor = self.output(functional.gelu(self.intermediate["dense"](tokens)), tokens)
        return updated


class TextTower(nn.Module):
    """TCL's BERT. In every method, `visible` is a [texts, tokens] mask that is false at padding."""

    def __init__(self, sizes: TclSizes) -> None:
        super().__init__()
        self.embeddings = _group(
            word_embeddings=nn.Embedding(sizes.vocabulary, sizes.text_width),
            position_embeddings=nn.Embedding(sizes.text_positions, sizes.text_width),
            token_type_embeddings=nn.Embedding(sizes.token_types, sizes.text_width),
            LayerNorm=nn.LayerNorm(sizes.text_width, _BERT_EPSILON),
        )
        split = sizes.unimodal_layers
        layers = [TextLayer(sizes, fuses=index >= split) for index in range(sizes.text_layers)]
        self.encoder = _group(layer=nn.ModuleList(layers))
        self.unimodal, self.fusion = layers[:split], layers[split:]

    def encode(self, ids: Tensor, visible: Tensor) -> Tensor:
        """Run the text-only layers, and return [texts, tokens, width]."""
        tokens: Tensor = self.embeddings["LayerNorm"](
            self.embeddings["word_embeddings"](ids)
            + self.embeddings["token_type_embeddings"](torch.zeros_like(ids))
            + self.embeddings["position_embeddings"](torch.arange(ids.shape[1], device=ids.device))
        )
        for layer in self.unimodal:
            tokens = layer(tokens, visible)
        return tokens

    def keys_and_values(self, pictures: Tensor) -> list[Memory]:
        """Project the vision tower's output to each fusion layer's keys and values."""
        return [layer.crossattention.keys_and_values(pictures) for layer in self.fusion]

    def fuse(self, tokens: Tensor, visible: Tensor, memories: list[Memory]) -> Tensor:
        """[pictures, texts, width]: the [CLS] state of every encoded text with every picture."""
        pictures = len(memories[0].keys)
        tokens, visible = tokens.repeat(pictures, 1, 1), visible.repeat(pictures, 1)
        for layer, memory in zip(self.fusion, memories, strict=True):
            tokens = layer(tokens, visible, memory)
        return tokens[:, 0].reshape(pictures, -1, tokens.shape[-1])


class Tcl(nn.Module):
    def __init__(self, sizes: TclSizes, *, entailment: bool) -> None:
        super().__init__()
        self.sizes, self.entailment = sizes, entailment
        self.visual_encoder = _vision_tower(sizes)
        self.text_encoder = TextTower(sizes)
        width = sizes.text_width
        if entailment:
            self.cls_head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 3))
        else:
            self.itm_head = nn.Linear(width, 2)

    def probability(self, fused: Tensor) -> Tensor:
        """The probability of entailment, or of a match if the checkpoint has no entailment head."""
        logits: Tensor = self.cls_head(fused) if self.entailment else self.itm_head(fused)
        return logits.softmax(dim=-1)[..., _ENTAILMENT if self.entailment else _MATCH]
