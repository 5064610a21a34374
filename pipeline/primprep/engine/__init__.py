"""Runs stages as cached partitions on Dask. It knows nothing of what the rows mean."""
