"""Plumbing that the two commands share, since neither may import the other. Not public."""
