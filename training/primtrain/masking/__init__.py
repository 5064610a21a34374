"""Masks for any model: carry them from stored words, regions and clips onto its own inputs."""
