"""Scoring and tuning CLIP-like models. It needs the `clip` extra."""


def is_clip(model: object) -> bool:
    return isinstance(model, str) and model.partition(":")[0] == "clip"
