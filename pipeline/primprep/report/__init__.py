"""Describe a dataset: the HTML report, and the figures that `primprep inspect` shares with it."""
