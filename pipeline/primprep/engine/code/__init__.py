"""Digests of code, so that editing a stage or a user's part runs it again."""
