"""From predictions to metrics, tables and plots."""

Metrics = dict[str, dict[str, float]]
"""{split: {metric: value}}. An undefined value, such as the mean of no items, is left out."""

Rows = list[dict[str, str | float]]
"""A table, as a dict for each row. A row leaves out its undefined values."""

PRETRAINED = "pretrained_"
"""The prefix of a split's name in the metrics of the model before it trained on episodes."""
