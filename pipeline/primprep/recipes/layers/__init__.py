"""Add a layer to a finished dataset, or remove one. Each kind of layer is a module here."""
