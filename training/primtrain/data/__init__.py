"""From shards to batches.

`shards.py` and `sampler.py` are the public loader. The built-in trainer reads through it too: a
`Batcher` turns what `collate` returns into the tensors that a task's models take.
"""
