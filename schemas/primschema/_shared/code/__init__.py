"""Digests of code, so that a result is not reused after the code that made it has changed."""
