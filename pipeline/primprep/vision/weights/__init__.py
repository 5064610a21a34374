"""Finding, downloading and safely reading a model's weights."""
