"""Training and evaluation on primprep datasets."""
