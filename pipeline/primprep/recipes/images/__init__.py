"""Datasets with a feature row for each whole image, and then one for each of its boxes."""
