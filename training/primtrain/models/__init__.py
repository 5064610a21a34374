"""The architectures. To add one, write its file, give it a preset, and list it in a task."""

from primtrain.models.config import ModelConfig, VisualInput

__all__ = ["ModelConfig", "VisualInput"]
