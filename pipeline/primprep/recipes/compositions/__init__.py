"""Composition datasets: building one, choosing its held-out pairs and drawing its episodes."""
