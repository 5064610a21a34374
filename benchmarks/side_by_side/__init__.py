"""The project against plain scripts and peers: `make bench`, and docs/results.md."""
