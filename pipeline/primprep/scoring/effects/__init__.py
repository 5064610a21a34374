"""From tags and scores to effects: how much each word, region or frame matters."""
