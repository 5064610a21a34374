"""Runs: putting one together, its folder on disk, and what is done with finished ones."""
