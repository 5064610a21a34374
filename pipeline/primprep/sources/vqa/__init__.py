"""Corpora of questions about images."""
