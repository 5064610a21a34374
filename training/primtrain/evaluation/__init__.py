"""From a model to figures."""

Metrics = dict[str, dict[str, float]]
"""{split: {metric: value}}. A figure that is undefined, such as a mean of nothing, is left out."""
