"""GLT, a model that answers questions about images."""
