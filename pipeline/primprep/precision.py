"""The precision that each model runs in. Importing this does not import torch."""

from primschema.errors import PrimError

PRECISIONS = ("fp32", "fp16", "bf16")

BF16_WHERE_CHECKED = "auto"
"""The automatic precision on a CPU that has bf16: bf16 for the models below, and otherwise fp32."""

# The SHA-256 of each checkpoint whose bf16 outputs on real crops all have a cosine of at least
# 0.99 with their fp32 outputs. benchmarks/fidelity.py measures this (docs/results.md).
_CHECKED_IN_BF16 = {
    # clip:ViT-B-16-SigLIP:webli
    "81942ea8c09b9e41963357cca5d2682118bf7eb7491c2ae51a28bc4f4f95b194",
    # clip:ViT-B-16:openai
    "4b8699299b1e8997753c64b052ba32031449d5d853f55a039148560ee02b820f",
    # clip:ViT-B-32-quickgelu:openai
    "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31",
    # clip:hf-hub:google/siglip-base-patch16-224
    "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    # timm:resnet18.a1_in1k
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    # timm:resnet50.a1_in1k
    "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    # timm:vit_base_patch16_224.augreg2_in21k_ft_in1k
    "32aa17d6e17b43500f531d5f6dc9bc93e56ed8841b8a75682e1bb295d722405b",
    # timm:vit_small_patch16_224.augreg_in21k_ft_in1k
    "79c03c635cdfd798a364a9d8c4e5c0b7255b975ea2c9616046d4f77ab01435aa",
}


def settle_precision(precision: str, weights_sha256: str) -> str:
    """The precision that one model runs in, given the precision of the build."""
    if precision == BF16_WHERE_CHECKED:
        return "bf16" if weights_sha256 in _CHECKED_IN_BF16 else "fp32"
    if precision not in PRECISIONS:
        raise PrimError(f"There is no precision {precision!r}. Choose {', '.join(PRECISIONS)}.")
    return precision
