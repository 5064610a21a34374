"""Turn tags and scores into effects, which say how much each word, region or frame matters."""
