"""From a build's results to a dataset's files: shards, rejects, card and manifest."""
