"""Datasets of word and visual effects, for questions on images and for queries on videos."""
