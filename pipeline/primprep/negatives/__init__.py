"""Make false texts from true ones. `writer` is the entry, and `balance` picks those to score."""
