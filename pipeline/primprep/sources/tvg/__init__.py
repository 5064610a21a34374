"""Corpora of queries, each with its moment in a video."""
