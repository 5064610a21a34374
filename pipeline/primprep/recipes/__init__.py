"""Which stages each command runs, and in which order."""
