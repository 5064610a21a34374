"""Corpora of queries that describe moments of a video (temporal video grounding).

To add one, write a module here with `LAYOUT`, `recognises` and `read`, and add a line to READERS in
sources/__init__.py.
"""
