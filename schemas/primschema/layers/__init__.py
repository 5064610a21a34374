"""Layers: pictures, features or columns that are added to a dataset without rewriting a shard."""

from primschema.layers.reader import Layer

__all__ = ["Layer"]
