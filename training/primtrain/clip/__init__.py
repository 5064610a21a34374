"""Scoring and tuning CLIP-like models. It needs the `clip` extra."""
