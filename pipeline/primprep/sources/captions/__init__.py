"""Readers of captioned images: a file for each corpus."""
