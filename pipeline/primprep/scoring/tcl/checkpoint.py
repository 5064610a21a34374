"""Build a TCL network of a checkpoint's sizes, and load it. A missing tensor is an error."""

import math
import re
from pathlib import Path

from torch import Tensor

from primprep.scoring.tcl.network import HEAD_WIDTH, Tcl, TclSizes
from primprep.vision.checkpoints import load_exactly, read_checkpoint
from primschema.errors import PrimError

# Scoring does not need the momentum encoders, queues, projections or word-prediction head.
_TOWERS = ("visual_encoder.", "text_encoder.embeddings.", "text_encoder.encoder.")
_REMEDY = "Give `scorer=` a checkpoint from TCL's pre-training, retrieval or entailment code."


def load_tcl(path: Path) -> Tcl:
    tensors = _under_network_names(path)
    try:
        sizes = _infer_sizes(tensors)
    except KeyError as error:
        raise PrimError(f"{path} is not a TCL checkpoint: it lacks {error}. {_REMEDY}") from error
    except ValueError as error:
        raise PrimError(f"{path} is not a TCL checkpoint: {error}. {_REMEDY}") from error
    entailment = any(name.startswith("cls_head.") for name in tensors)
    network = Tcl(sizes, entailment=entailment)
    parts = (*_TOWERS, "cls_head." if entailment else "itm_head.")
    load_exactly(network, tensors, parts=parts, source=path, described="TCL", remedy=_REMEDY)
    return network


def _under_network_names(path: Path) -> dict[str, Tensor]:
    """The checkpoint's tensors, without the `bert.` that pre-training adds to some names."""
    content = read_checkpoint(path)
    state = content["model"] if isinstance(content.get("model"), dict) else content
    return {
        str(name).replace("text_encoder.bert.", "text_encoder."): tensor
        for name, tensor in state.items()
        if isinstance(tensor, Tensor) and not str(name).endswith(".position_ids")
    }


def _infer_sizes(tensors: dict[str, Tensor]) -> TclSizes:
    def layers(pattern: str) -> set[int]:
        return {int(found[1]) for name in tensors if (found := re.match(pattern, name))}

    vision_width, _, patch_side, _ = tensors["visual_encoder.patch_embed.proj.weight"].shape
    _, vision_tokens, _ = tensors["visual_encoder.pos_embed"].shape
    vocabulary, text_width = tensors["text_encoder.embeddings.word_embeddings.weight"].shape
    if vision_width % HEAD_WIDTH or text_width % HEAD_WIDTH:
        raise ValueError(f"its widths do not divide into attention heads of {HEAD_WIDTH}")
    if not (fusion_layers := layers(r"text_encoder\.encoder\.layer\.(\d+)\.crossattention\.")):
        raise ValueError("no text layer attends to the picture")
    return TclSizes(
        image_side=patch_side * math.isqrt(vision_tokens - 1),
        patch_side=patch_side,
        vision_width=vision_width,
        vision_mlp_width=len(tensors["visual_encoder.blocks.0.mlp.fc1.weight"]),
        vision_layers=1 + max(layers(r"visual_encoder\.blocks\.(\d+)\.")),
        vocabulary=vocabulary,
        text_positions=len(tensors["text_encoder.embeddings.position_embeddings.weight"]),
        token_types=len(tensors["text_encoder.embeddings.token_type_embeddings.weight"]),
        text_width=text_width,
        text_mlp_width=len(tensors["text_encoder.encoder.layer.0.intermediate.dense.weight"]),
        text_layers=1 + max(layers(r"text_encoder\.encoder\.layer\.(\d+)\.")),
        unimodal_layers=min(fusion_layers),
    )
