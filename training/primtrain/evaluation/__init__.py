"""From a model to figures."""

Metrics = dict[str, dict[str, float]]
"""{split: {metric: value}}. A figure that is undefined, such as a mean of nothing, is left out."""

Rows = list[dict[str, str | float]]
"""A table, for a CSV file. A row leaves out the figures that are undefined."""

PRETRAINED = "pretrained_"
"""Before a split's name: the model as it was before it trained on episodes."""
