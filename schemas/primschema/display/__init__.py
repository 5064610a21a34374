"""Draw a dataset and its items, for notebooks and for primprep's report."""
