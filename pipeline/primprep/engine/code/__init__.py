"""Get a user's code to the workers, as it is now."""
