"""Train a grid of settings and seeds, and compare the runs."""
