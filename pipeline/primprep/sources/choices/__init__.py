"""Readers of benchmarks that set one true caption among false ones."""
