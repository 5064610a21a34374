"""Which images or videos go into which split, and the episodes drawn from training."""
