"""From shards to batches.

`shards.py` with `sampler.py`, and `streaming/`, are the public loaders. The built-in trainer reads
through them too: a `Batcher` turns what `collate` returns into the tensors that a model takes.
"""
