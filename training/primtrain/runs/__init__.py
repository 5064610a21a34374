"""Runs: training one, its folder on disk, and evaluating or comparing finished ones."""
