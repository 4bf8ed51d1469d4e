"""Races against other libraries. See docs/benchmarks.md."""
